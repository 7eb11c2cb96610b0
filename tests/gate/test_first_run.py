"""`sayso serve` with no configuration, and the files that it keeps."""

import asyncio
import re
import signal
import sys
from asyncio.subprocess import PIPE, STDOUT
from contextlib import asynccontextmanager

import pytest

from sayso_bot.server.state import master_keys, with_local_requester
from sayso_gate.rules.config import Caller, Config, ConfigError
from tests.support.harness import Api, http_session
from tests.support.inbox import Visitor

# The real command, but on a free port: a developer's own gate may hold the default one.
SAYSO = """
from sayso_gate.rules.config import Config
Config.model_fields["listen"].default = "127.0.0.1:0"
from sayso_bot.cli import main
main()
"""


@asynccontextmanager
async def serving():
    """Yields the gate's API and its process, whose output has been read up to the address."""
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", SAYSO, "serve", stdout=PIPE, stderr=STDOUT)
    output = bytearray()
    try:
        output += await process.stdout.readuntil(b"listening on ")
        url = (await process.stdout.readline()).decode().strip()
        async with http_session() as session:
            yield Api(url, session), process
    finally:
        process.terminate()
        output += (await process.communicate())[0]
    assert process.returncode == 0, output


def bearer(key):
    return {"Authorization": f"Bearer {key.strip()}"}


async def sayso_link(*arguments):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", SAYSO, "link", *arguments, stdout=PIPE, stderr=STDOUT
    )
    return (await process.communicate())[0].decode().strip()


async def test_the_first_approval_needs_only_the_link_that_the_first_start_prints(sayso_home):
    async with serving() as (api, process):
        printed = (await process.stdout.readuntil(b"run -- echo hello")).decode()
        [link] = re.findall(r"http://\S+", printed)
        owner, local = Visitor(api), bearer((sayso_home / "requester.key").read_text())
        await owner.post(link.removeprefix(api.url))
        body = {"action": {"tool": "deploy", "args": {}}}
        request = (await api.call(None, "POST", "/v1/requests", body, headers=local)).expect(201)
        vote = "POST", f"/v1/requests/{request['id']}/decisions", {"verb": "approve", "digest": request["digest"]}
        (await api.call(None, *vote, headers=local)).expect(403)
        assert "Approved by owner" in (await owner.press(await owner.open(request), "Approve")).text
    token = link.rpartition("/")[2].encode()
    assert not [path for path in sayso_home.rglob("*") if path.is_file() and token in path.read_bytes()]
    assert {(sayso_home / name).stat().st_mode & 0o777 for name in ("sayso.toml", "secret.key", "requester.key")} == {
        0o600
    }

    async with serving() as (owner.gate, process):
        assert (await process.stdout.readline()).endswith(b" link\n")
        assert (await owner.get("/inbox")).status == 200
        link, complaint = await asyncio.gather(sayso_link(), sayso_link("nobody"))
        assert "There is no reviewer 'nobody'. Name one of the reviewers: owner" in complaint
        assert "Pending" in (await Visitor(owner.gate).post(link.removeprefix(owner.gate.url))).text

        config = sayso_home / "sayso.toml"
        original = config.read_text()
        for text in (original.replace("reviewers.owner", "reviewers.heir"), original):
            config.write_text(text)
            process.send_signal(signal.SIGHUP)
            await process.stdout.readuntil(b"Reloaded")
            assert (await owner.get("/inbox")).status == 401


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe"])
@pytest.mark.parametrize(("name", "use"), [("secret.key", master_keys), ("requester.key", with_local_requester)])
def test_a_damaged_key_file_stops_the_start(sayso_home, name, use, damage):
    (sayso_home / name).write_bytes(damage)
    with pytest.raises(ConfigError, match=f"{name} does not hold a key"):
        use(Config(), sayso_home)


def test_a_home_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigError, match="SAYSO_HOME"):
        master_keys(Config(), tmp_path / "file")


def test_a_configuration_without_requesters_gets_the_local_one(sayso_home):
    config = with_local_requester(Config(), sayso_home)
    assert config.caller((sayso_home / "requester.key").read_text().strip()) == Caller("requester", "local")
