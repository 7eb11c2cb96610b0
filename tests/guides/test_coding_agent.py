"""docs/guides/coding-agent.md. The installed hook gets events like those of Codex, which tests/hosts runs."""

import asyncio
import json
import os
from asyncio.subprocess import PIPE
from itertools import count

from tests.guides.reviewers import SIGN_IN_LINK
from tests.support.waiting import PATIENCE


class Agent:
    """Puts shell commands to the hooks in Codex's settings, and runs none of them."""

    def __init__(self, user):
        self._user = user
        self._calls = count()

    async def tries(self, command, *, why_outside_sandbox=None):
        """What the hook denies the command with, or None if it may run."""
        call = {"tool_use_id": f"call-{next(self._calls)}", "tool_input": {"command": command}}
        said = await self._hook("PreToolUse", call)
        if why_outside_sandbox and '"deny"' not in said:
            prompt = {"tool_input": {"command": command, "description": why_outside_sandbox}}
            said = await self._hook("PermissionRequest", prompt)
            assert "behavior" in said, "The prompt was left to Codex."
        if '"deny"' in said:
            return said
        await self._hook("PostToolUse", call | {"tool_response": ""})
        return None

    async def _hook(self, name, fields):
        [group] = json.loads((self._user.home / ".codex/hooks.json").read_text())["hooks"][name]
        event = {"hook_event_name": name, "session_id": "first", "cwd": str(self._user.project)}
        event |= {"permission_mode": "default", "tool_name": "Bash"} | fields
        hook = await asyncio.create_subprocess_shell(
            group["hooks"][0]["command"],
            stdin=PIPE,
            stdout=PIPE,
            env={"HOME": str(self._user.home), "PATH": os.defpath},
        )
        said, _ = await asyncio.wait_for(hook.communicate(json.dumps(event).encode()), PATIENCE)
        assert hook.returncode == 0
        return said.decode()


async def test_the_guide(reader, sign_in, user):
    reader.open("coding-agent.md")
    await (await reader.spawn(("sh", "-ec", "git init --quiet; touch README.md Makefile .env"))).ends()
    agent = Agent(user)

    gate = await reader.start("sayso serve")
    await reader.sees("Sign in")
    owner = await sign_in((await gate.shows(SIGN_IN_LINK))[1])

    assert (await reader.run("hook install")).count("Warning:") == 2
    await reader.sees("Installed")
    user.trust_in_codex()

    async def answered(attempt, *answer, **fields):
        denial, _ = await asyncio.gather(attempt, owner.answer(*answer, **fields))
        return denial

    fetch = agent.tries("git fetch", why_outside_sandbox="It needs the network")
    assert not await answered(fetch, "Approve", "git fetch", "It needs the network", "sandbox")
    fetch = agent.tries("git fetch", why_outside_sandbox="It needs the network")
    assert "Work offline" in await answered(fetch, "Reject", comment="Work offline")
    checks = await reader.run("sayso doctor")
    [warning] = [line for line in checks.splitlines() if line.startswith("warning")]
    assert "the gate's keys" in warning

    assert "not trusted" not in await reader.run("--every-call")
    assert not await answered(agent.tries("cat README.md"), "Trust this project")
    assert not await answered(agent.tries("make test"), "Always allow")
    for command in ("cat README.md", "grep -n test Makefile", "make test"):
        assert not await agent.tries(command)
    for command in ("cat .env", "rm README.md", "npm install left-pad", "git push", "cat ../notes.txt"):
        assert await answered(agent.tries(command), "Reject", command)
    learned = await owner.get("/inbox/learned")
    assert "make test" in learned.text
    assert learned.button("Revoke")

    reader.configure("no publishing")
    await reader.run("policy explain")
    await reader.sees("deny")
    assert "no publishing" in await agent.tries("npm publish")

    await gate.interrupt()
    assert await agent.tries("cat README.md")
    reader.cannot_run("service install")
