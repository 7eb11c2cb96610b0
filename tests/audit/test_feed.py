"""The auditor's role, `GET /v1/events`, and `sayso audit export --follow`."""

import asyncio
import json
import signal

import pytest

from sayso_bot.cli.audit_follow import Follower
from sayso_bot.cli.terminal import Failure
from sayso_bot.server.settings import read_config
from sayso_gate.api.app import ENDPOINTS
from sayso_gate.features.audit import feed
from sayso_gate.features.audit.export import Filter, export
from sayso_gate.model.json import to_json
from sayso_gate.model.request import Status
from sayso_gate.rules.config import Caller, Config, ConfigError
from sayso_gate.rules.config.callers import Auditor
from sayso_gate.rules.config.rights import changes_between, settings_of
from tests.support.harness import PEOPLE, Api, http_session, running_gate, sealer_of
from tests.support.processes import run_sayso, running_sayso
from tests.support.waiting import PATIENCE, eventually

# The auditor shares a reviewer's name, which must give it none of that reviewer's rights.
AUDITED = PEOPLE + '[auditors.first]\nkey = "siem-key-for-tests"\n'


def read(gate, query="", who="siem"):
    return gate.call(who, "GET", f"/v1/events?{query}")


async def start_wait(gate, after):
    """The task fails before the wait runs out, so it needs a wake-up."""
    waiting = asyncio.create_task(asyncio.wait_for(read(gate, f"after={after}&wait={2 * PATIENCE}"), PATIENCE))
    await eventually(lambda: gate.services.feed._moved._waiters)
    return waiting


async def test_an_auditor_can_only_read_the_trail_and_nobody_else_can(open_gate):
    gate = await open_gate(AUDITED)
    request = await gate.ask()
    routes = [(one.method, one.path.format(id=request["id"])) for one in ENDPOINTS if one.path != "/v1/events"]
    for method, path in [*routes, ("POST", "/mcp")]:
        assert (await gate.call("siem", method, path, {})).refusal == (403, "wrong_role"), path
    assert (await gate.get(request))["status"] == "pending"
    refused = [event for event in await gate.events() if event["kind"] == "refused"]
    assert {(event["auditor"], event.get("reviewer")) for event in refused} == {("first", None)}
    assert await gate.services.reader.page(Caller("auditor", "first"), [Status.PENDING], 10) == ([], None)

    for who, status in {"agent": 403, "first": 403, None: 401, "siem": 200}.items():
        assert (await read(gate, who=who)).status == status
    for query in ("after=-1", "after=x", "limit=0", "limit=1001", "wait=-1", "wait=nan", "from=3"):
        assert (await read(gate, query)).status == 422, query
    assert (await read(gate, "after=999999999999")).refusal == (409, "beyond_head")

    keys = gate.services.keys
    assert "siem-key-for-tests" not in gate.services.rights.masker.text("see siem-key-for-tests")
    added = settings_of(
        Config(auditors={"siem": Auditor.model_construct(key=gate.services.rights.config.auditors["first"].key)}), keys
    )
    assert changes_between(settings_of(Config(), keys), added) == ["auditors.siem: added", "auditors.siem.key: added"]


def test_an_auditor_cannot_share_a_key(tmp_path):
    path = tmp_path / "sayso.toml"
    path.write_text(AUDITED.replace("siem-key", "agent-key"))
    with pytest.raises(ConfigError, match=r"auditors.first.key: the same key is used at requesters.agent.key"):
        read_config(path)


async def test_pages_from_two_replicas_hold_each_exported_event_once(open_gate, monkeypatch):
    gates = [await open_gate(AUDITED), await open_gate(AUDITED)]
    database = gates[0].services.database
    writing = asyncio.gather(*(gate.approved(args={"n": n}) for n in range(10) for gate in gates))
    items, after = [], 0
    while len(items) < 40:
        page = (await read(gates[after % 2], f"after={after}&limit=7&wait={PATIENCE}")).expect(200)
        assert 0 < len(page["items"]) <= 7
        items, after = items + page["items"], page["next"]
    await writing
    exported = [json.loads(to_json(row)) async for row in export(database, Filter())]
    assert items == sorted(exported, key=lambda row: row["position"])
    assert (await read(gates[0], f"after={after}")).expect(200) == {"items": [], "next": 40}

    await database.fetch("UPDATE audit_events SET content = content || 'x' WHERE position = 40")
    assert (await read(gates[0], "after=38")).expect(200)["next"] == 39
    assert (await read(gates[0], "after=39")).refusal == (409, "unreadable_event")

    monkeypatch.setattr(feed, "PAGE_BYTES", 10)
    assert (await read(gates[0], "after=3")).expect(200) == {"items": [items[3]], "next": 4}


async def test_a_wait_ends_when_the_key_is_revoked_and_when_the_gate_stops(database_url, sayso_home):
    async with http_session() as session:
        async with running_gate(database_url, sayso_home, AUDITED) as gate:
            gate.session, config = session, gate.services.rights.config
            waiting = await start_wait(gate, 0)
            await gate.services.epochs.put_in_force(config._with(auditors={}))
            assert (await waiting).refusal == (401, "bad_key")

            await gate.services.epochs.put_in_force(config)
            await sealer_of(gate.services).catch_up()
            waiting = await start_wait(gate, 2)
        assert (await waiting).expect(200) == {"items": [], "next": 2}


async def test_follow_outlasts_a_restart_of_the_gate_and_its_database_and_ends_quietly(start_gate):
    async def position(command):
        return json.loads(await asyncio.wait_for(command.process.stdout.readline(), PATIENCE))["position"]

    gate = await start_gate(AUDITED)
    options = "audit", "export", f"--config={gate.config_file}"
    async with http_session() as session, running_sayso(*options, "--follow", "--after=0") as command:
        await Api(gate.url, session).ask()
        assert await position(command) == 1
        await gate.stop()
        await gate.start()
        await Api(gate.url, session).ask(args={"n": 2})
        assert await position(command) == 2
        command.process.send_signal(signal.SIGINT)
        ended = await command.finished()
    assert (ended.returncode, ended.stdout, "Traceback" in ended.stderr) == (0, "", False)
    assert "The trail ends at position 2" in (await run_sayso(*options, "--after=3")).stderr


async def test_follow_stops_at_a_trail_that_has_grown_again_with_other_events(services, sayso_home):
    rows = Follower(services.rights.config, sayso_home, Filter(), after=5).rows(follow=True)
    assert (await anext(rows))["position"] == 6
    await services.database.fetch("UPDATE audit_events SET at = at + '1 hour' WHERE position = 6")
    with pytest.raises(Failure, match="no longer holds the event that was read at position 6"):
        await anext(rows)
