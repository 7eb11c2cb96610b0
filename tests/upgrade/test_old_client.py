"""A release's client works against today's gate, which it finds through SAYSO_HOME."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="session")

AUTOMATION = Path(__file__).with_name("old_automation.py")
POLL_SECONDS = 0.05  # the API has no way to wait for a new request


async def answered(gate, verbs, command):
    """The output of a command that must ask once for each verb."""
    asking = asyncio.create_task(command)
    for verb in verbs:
        while not (pending := (await gate.call("local", "GET", "/v1/requests?status=pending")).expect(200)["items"]):
            assert not (await asyncio.wait([asking], timeout=POLL_SECONDS))[0], asking.result()
        (await gate.decide(pending[0], verb)).expect(200)
    return await asking


async def test_the_release_runs_none_of_todays_code(release):
    script = "import sys; print(*sys.path, sep='\\n')"
    folders = (await release.site.run(release.code, *release.code.python, "-c", script)).splitlines()
    libraries = sys.prefix, sys.base_prefix
    sources = [Path(folder) for folder in folders if not folder.startswith(libraries)]
    assert {folder.is_relative_to(release.code.folder) for folder in sources} == {True}


async def test_guarded_functions(release, upgraded):
    script = release.site.run(release.code, *release.code.python, AUTOMATION)
    client, *said = (await answered(upgraded.gate, ["approve", "approve", "reject"], script)).splitlines()
    assert Path(client).is_relative_to(release.code.folder)
    assert said == ["blocking A-17", "awaiting A-18", "rejected"]


async def test_sayso_run(release, upgraded):
    command = release.site.sayso(release.code, "run", "--", "echo", "hello")
    assert await answered(upgraded.gate, ["approve"], command) == "hello\n"


@pytest.mark.parametrize(("verb", "decision"), [("approve", "allow"), ("reject", "deny")])
async def test_the_hook(release, upgraded, tmp_path, verb, decision):
    event = {"hook_event_name": "PreToolUse", "session_id": verb, "cwd": str(tmp_path)}
    event |= {"tool_name": "Bash", "tool_input": {"command": "make deploy"}}
    hook = release.site.run(release.code, *release.code.command("sayso-hook"), "claude-code", stdin=json.dumps(event))
    said = json.loads(await answered(upgraded.gate, [verb], hook))
    assert said["hookSpecificOutput"]["permissionDecision"] == decision
