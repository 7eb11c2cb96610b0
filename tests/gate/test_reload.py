"""`sayso reload` and SIGHUP, on real processes."""

import asyncio
import os
import signal

import pytest

from sayso_bot.demo.drill.process import GateProcess
from sayso_bot.server.process import open_services
from sayso_bot.server.reload import SETTLE_SECONDS, read_settled
from sayso_bot.server.state import with_local_requester
from sayso_gate.engine.clock import Clock
from sayso_gate.engine.roll_call import Reload
from sayso_gate.features.audit.export import Filter, export
from sayso_gate.rules.config import ConfigError
from tests.support.harness import PEOPLE, REQUESTERS, REVIEWERS, SECRET_KEY, Api, http_session, idle_services
from tests.support.inbox import Visitor
from tests.support.processes import run_sayso, running_sayso

DENY = '[[rules]]\nname = "freeze"\nwhen = "tool == \'wipe\'"\nthen = "deny"\n'


def write_settled(path, text):
    """As if written a while ago, so that the gate need not wait for the file to lie still."""
    path.write_text(text)
    earlier = path.stat().st_mtime - SETTLE_SECONDS
    os.utime(path, (earlier, earlier))


async def reload(process, text, *, until):
    heard = len(process.output)
    write_settled(process.config_file, text)
    os.kill(process.pid, signal.SIGHUP)
    async with asyncio.timeout(20):
        while until not in process.output[heard:]:  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def test_a_reload_keeps_waits_survives_a_bad_file_and_names_what_needs_a_restart(start_gate, database_url):
    process = await start_gate(f'database = "{database_url}"\nsecret_keys = ["{SECRET_KEY}"]\n{PEOPLE}')
    original = process.config_file.read_text()
    async with http_session() as session:
        gate = Api(process.url, session)
        request = await gate.ask()
        waiting = asyncio.create_task(gate.get(request, wait=60))

        await reload(process, original + DENY.replace("deny", "refuse"), until="rules[0].then")
        assert (await gate.ask("wipe"))["status"] == "pending"

        changed = original.replace(f":{process.port}", ":1").replace("first-key", "lost-key")
        await reload(process, f'{changed}{DENY}[telegram]\ntoken = "123:abc"', until="Reloaded")
        assert 'need a restart, and the rest is in force: listen, [telegram]"' in process.output
        assert (await gate.ask("wipe"))["status"] == "denied"
        assert (await gate.decide(request, who="first")).status == 401

        assert not waiting.done()
        (await gate.decide(request, who="second")).expect(200)
        assert (await waiting)["status"] == "approved"

    async with idle_services(database_url, process.home) as services:
        rows = [row async for row in export(services.database, Filter()) if row["kind"].startswith("reload")]
    assert [row["kind"] for row in rows] == ["reload_refused", "reloaded"]
    refused, reloaded = rows
    assert refused["policy"] == reloaded["previous_policy"] != reloaded["policy"]
    assert "Traceback" not in process.output


@pytest.fixture
def storage(database_url):
    return f'database = "{database_url}"\nsecret_keys = ["{SECRET_KEY}"]\n'


@pytest.fixture
async def session():
    async with http_session() as session:
        yield session


@pytest.mark.usefixtures("user")
async def test_the_command_exits_0_only_once_the_gate_has_applied_the_file(start_gate, session):
    process = await start_gate(PEOPLE + '[credentials.bank]\nvalue = "password"\nrequesters = ["other"]\n')
    gate, original = Api(process.url, session), process.config_file.read_text()

    write_settled(process.config_file, original.replace("[requesters.other]", "[requesters.renamed]"))
    status, said = await process.command("reload")
    assert (status, "credentials.bank.requesters: there is no [requesters.other]" in said) == (1, True)

    write_settled(process.config_file, original + DENY)
    assert "its rights are not those in force" in (await process.command("doctor"))[1]
    status, said = await process.command("reload")
    assert (await gate.ask("wipe"))["status"] == "denied"
    assert (status, "rules.freeze: added" in said) == (0, True)
    assert "rules.freeze." not in said
    assert "not those in force" not in (await process.command("doctor"))[1]

    write_settled(process.config_file, original.replace(f":{process.port}", ":1"))
    status, said = await process.command("reload")
    assert (await gate.ask("wipe"))["status"] == "pending"
    assert (status, "rules.freeze: removed" in said, "need a restart of the gate: listen" in said) == (1, True, True)

    await process.stop()
    status, said = await process.command("reload")
    assert (status, "No gate is running" in said) == (1, True)


async def test_a_file_that_the_gate_does_not_read_changes_nothing(start_gate, storage, session, tmp_path):
    process = await start_gate(storage + PEOPLE)
    (tmp_path / "other.toml").write_text(storage + PEOPLE + DENY)
    finished = await run_sayso("reload", "--config", tmp_path / "other.toml")
    assert (finished.returncode, f"it reads {process.config_file}" in finished.stderr) == (1, True)
    assert (await Api(process.url, session).ask("wipe"))["status"] == "pending"


@pytest.mark.usefixtures("user")
async def test_a_replica_that_was_left_behind_is_named_and_goes_back_only_by_the_command(storage, session, tmp_path):
    async with GateProcess(storage + PEOPLE, tmp_path / "a") as a, GateProcess(storage + PEOPLE, tmp_path / "b") as b:
        write_settled(a.config_file, a.config_file.read_text() + DENY)
        finished = await run_sayso("reload", "--config", a.config_file)
        assert (finished.returncode, f"({b.url}) did not reload" in finished.stderr) == (0, True)
        assert (await Api(b.url, session).call(None, "GET", "/readyz")).refusal == (503, "outdated")
        assert "not the one in force" in (await b.command("doctor"))[1]

        await reload(b, b.config_file.read_text(), until="rights that were replaced")
        assert (await Api(a.url, session).ask("wipe"))["status"] == "denied"

        status, said = await b.command("requester", "remove", "other")
        assert (status, "may give back rights" in said) == (1, True)
        assert (await Api(a.url, session).ask("wipe"))["status"] == "denied"

        assert (await b.command("reload"))[0] == 0
        assert (await Api(b.url, session).ask("wipe"))["status"] == "pending"


@pytest.mark.parametrize("at_first", ["", DENY], ids=["it tightens", "it changes nothing"])
async def test_a_late_reload_does_not_undo_a_later_one(start_gate, storage, session, at_first):
    process = await start_gate(storage + PEOPLE + at_first)
    lenient = process.config_file.read_text().removesuffix(DENY)
    write_settled(process.config_file, lenient)
    config = with_local_requester(await read_settled(process.config_file), process.home)
    async with open_services(config, process.home, Clock()) as services:
        late = Reload(services.epochs.fingerprint(config), True, await services.epochs.latest_number())
        await reload(process, lenient + DENY, until="Reloaded")
        write_settled(process.config_file, lenient)  # as on a replica that the later file has not reached
        [(_, answer)] = await services.roll_call.reload(late)
    assert (await Api(process.url, session).ask("wipe"))["status"] == "denied"
    assert "overtaken this reload" in answer.refusal


async def test_a_gate_that_was_killed_does_not_keep_its_successor_from_going_back(start_gate, storage, session):
    process = await start_gate(storage + PEOPLE)
    await reload(process, process.config_file.read_text() + DENY, until="Reloaded")
    await process.kill()
    await process.start()  # with the first file
    assert (await Api(process.url, session).ask("wipe"))["status"] == "pending"


async def test_an_empty_file_or_one_that_leaves_nobody_is_refused_and_ends_no_sign_in(start_gate, storage, session):
    process = await start_gate(storage + PEOPLE)
    visitor = Visitor(Api(process.url, session))
    await visitor.post((await process.command("link", "first"))[1].strip().removeprefix(process.url))
    for text, cause in (("# nothing\n", "is empty"), (REQUESTERS, "no reviewer"), (REVIEWERS, "no requester")):
        await reload(process, text, until=cause)
        await visitor.gate.ask()
        assert (await visitor.get("/inbox")).status == 200


async def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path):
    path = tmp_path / "sayso.toml"
    path.write_text(PEOPLE)
    reading = asyncio.create_task(read_settled(path))
    await asyncio.sleep(0)
    path.write_text(PEOPLE + DENY)
    with pytest.raises(ConfigError, match="is being written"):
        await reading


async def test_listen_lets_replicas_share_one_file(storage, session, tmp_path):
    path = tmp_path / "sayso.toml"
    path.write_text(f'listen = "127.0.0.1:1"\n{storage}{PEOPLE}')
    serve = ("serve", "--config", path, "--listen", "127.0.0.1:0")
    async with running_sayso(*serve) as a, running_sayso(*serve) as b:
        urls = [(await gate.process.stdout.readline()).decode().split()[-1] for gate in (a, b)]
        assert (await run_sayso("link", "first", "--config", path)).stdout.startswith(tuple(urls))

        write_settled(path, path.read_text() + DENY)
        finished = await run_sayso("reload", "--config", path)
        assert (finished.returncode, "in force on 2 replicas" in finished.stdout) == (0, True)
        assert [(await Api(url, session).ask("wipe"))["status"] for url in urls] == ["denied", "denied"]
    assert "a host and a port" in (await run_sayso("serve", "--listen", "8470")).stderr
