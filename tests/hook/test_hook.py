"""`sayso-hook` as a real process against a real gate, on the input and output that each host documents."""

import asyncio
import json
import os
import signal
import socket
import sys
from asyncio.subprocess import PIPE

import pytest

from tests.support.coding_agents import HOOK
from tests.support.harness import PEOPLE, key_of

CONFIG = PEOPLE + '[tools.execute]\neditable = { command = "true", cwd = "true" }'
COMMAND = {"command": "make deploy", "description": "Deploy"}
EDITED = {"command": "make check", "description": "Deploy"}
NOTE = 'A reviewer edited this call before approving it. It ran with: {"command": "make check"}. The reviewer says: ok'
EVENTS = {
    "claude-code": {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_use_id": "toolu_1"},
    "claude-code prompt": {"hook_event_name": "PermissionRequest", "tool_name": "Bash"},
    "codex": {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_use_id": "call_1", "turn_id": "t"},
    "gemini": {"hook_event_name": "BeforeTool", "tool_name": "run_shell_command"},
}


def specific(event, **fields):
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


ALLOWED = {
    "claude-code": specific("PreToolUse", permissionDecision="allow"),
    "claude-code prompt": specific("PermissionRequest", decision={"behavior": "allow"}),
    "codex": None,
    "gemini": {"decision": "allow"},
}
ALLOWED_WITH_EDIT = {
    "claude-code": specific("PreToolUse", permissionDecision="allow", updatedInput=EDITED, additionalContext=NOTE),
    "claude-code prompt": specific("PermissionRequest", decision={"behavior": "allow", "updatedInput": EDITED})
    | {"systemMessage": NOTE},
    "codex": specific("PreToolUse", permissionDecision="allow", updatedInput=EDITED, additionalContext=NOTE),
    "gemini": {"decision": "allow", "systemMessage": NOTE} | specific("BeforeTool", tool_input=EDITED),
}


def denial(output, host="claude-code"):
    """The reason, from output that must be exactly this host's denial."""
    if host == "gemini":
        reason = output["reason"]
        assert output == {"decision": "deny", "reason": reason}
    elif host == "claude-code prompt":
        reason = output["hookSpecificOutput"]["decision"]["message"]
        assert output == specific("PermissionRequest", decision={"behavior": "deny", "message": reason})
    else:
        reason = output["hookSpecificOutput"]["permissionDecisionReason"]
        assert output == specific("PreToolUse", permissionDecision="deny", permissionDecisionReason=reason)
    return reason


def patient_hook(seconds):
    """With `--wait 0` the real hook has two seconds in all and one for the gate, which a busy machine can miss."""
    limits = f"entry._LEAST_TIME = {seconds}; asking._LEAST_PATIENCE = 20"
    return sys.executable, "-c", f"from sayso.hook import asking, entry; {limits}; entry.main()"


class Agent:
    """Plays the host."""

    def __init__(self, project):
        self.project = project
        self.env = {name: value for name, value in os.environ.items() if not name.endswith("_PROJECT_DIR")}

    def use(self, url):
        self.env |= {"SAYSO_URL": url, "SAYSO_KEY": key_of("agent")}

    async def start(self, host="claude-code", wait="30", *, stdin=None, command=None, **fields):
        command = command or (patient_hook(20) if wait == "0" else HOOK)
        event = {"session_id": "run-1", "cwd": str(self.project), "tool_input": COMMAND} | EVENTS[host] | fields
        process = await asyncio.create_subprocess_exec(
            *command, host.split()[0], "--wait", wait, env=self.env, stdin=PIPE, stdout=PIPE
        )
        process.stdin.write(json.dumps(event).encode() if stdin is None else stdin)
        process.stdin.close()
        return process

    async def run(self, *args, **options):
        return await output_of(await self.start(*args, **options))


async def output_of(process):
    text = await process.stdout.read()
    assert await process.wait() == 0
    return json.loads(text) if text else None


async def waiting(gate):
    """The one pending request, once there is one."""
    async with asyncio.timeout(20):
        while not (items := (await gate.call("agent", "GET", "/v1/requests?status=pending")).json["items"]):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    (request,) = items
    return await gate.get(request)


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "project" / ".git").mkdir(parents=True)
    (tmp_path / "project" / ".git" / "HEAD").touch()
    return Agent(tmp_path / "project")


@pytest.fixture
async def gate(open_gate, agent):
    running = await open_gate(CONFIG)
    agent.use(running.url)
    return running


async def decided(gate, process, verb="approve", *, edit=None, **fields):
    request = await waiting(gate)
    if edit:
        (await gate.decide(request, "edit", args=edit)).expect(200)
        request = await gate.get(request)
    (await gate.decide(request, verb, **fields)).expect(200)
    return await output_of(process), await gate.get(request)


@pytest.mark.parametrize("host", EVENTS)
async def test_each_host_hears_approval_edit_and_rejection_in_its_own_format(gate, agent, host):
    output, request = await decided(gate, await agent.start(host))
    assert (output, request["status"], request["workflow"]) == (ALLOWED[host], "claimed", "run-1")
    args = {"command": "make deploy", "cwd": str(agent.project)}
    assert request["action"] == {"tool": "execute", "args": args, "workspace": str(agent.project)}

    process = await agent.start(host, session_id="run-2")
    output, _ = await decided(gate, process, edit={"command": "make check"}, comment="ok")
    assert output == ALLOWED_WITH_EDIT[host]

    output, _ = await decided(gate, await agent.start(host, session_id="run-3"), "reject", comment="not today")
    assert "rejected it" in denial(output, host)
    assert "not today" in denial(output, host)


async def test_a_replan_passes_on_the_feedback(gate, agent):
    output, _ = await decided(gate, await agent.start(), "replan", comment="test it first")
    assert "different plan" in denial(output)
    assert "test it first" in denial(output)


async def test_an_expired_request_is_denied(gate, agent):
    process = await agent.start()
    await waiting(gate)
    gate.clock.advance(30 * 86400)
    assert "expired" in denial(await output_of(process))


async def test_a_repeat_takes_up_the_open_request_and_a_replay_does_not_run_twice(gate, agent):
    assert "Repeat exactly the same call" in denial(await agent.run(wait="0"))
    request = await waiting(gate)
    (await gate.decide(request)).expect(200)
    reworded = COMMAND | {"description": "Deploy again"}
    assert await agent.run(tool_use_id="toolu_2", tool_input=reworded) == ALLOWED["claude-code"]
    assert (await gate.get(request))["status"] == "claimed"
    assert "not run again" in denial(await agent.run())
    assert "not run again" in denial(await agent.run(wait="0", tool_use_id="toolu_2", tool_input=reworded))


async def test_an_edit_that_the_host_cannot_take_is_denied(gate, agent):
    output, request = await decided(gate, await agent.start(), edit={"cwd": str(agent.project / "sub")})
    assert "cannot be applied" in denial(output)
    assert request["status"] == "failed"


async def test_a_file_edit_carries_its_diff_and_the_enclosing_git_tree(gate, agent):
    edit = {"file_path": "a.py", "old_string": "x", "new_string": "y"}
    await agent.run(wait="0", tool_name="Edit", tool_input=edit, cwd=str(agent.project / "sub"))
    request = await waiting(gate)
    assert request["action"]["workspace"] == str(agent.project)
    assert "\n-x\n+y\n" in request["attachments"]["edit.diff"]


async def test_a_write_over_a_file_carries_its_diff_and_a_repeat_still_rejoins(gate, agent):
    write = {"tool_name": "Write", "tool_input": {"file_path": "a.py", "content": "1\ny\n"}}
    (agent.project / "a.py").write_text("1\nx\n")
    await agent.run(wait="0", **write)
    request = await waiting(gate)
    assert "\n 1\n-x\n+y\n" in request["attachments"]["edit.diff"]
    (await gate.decide(request)).expect(200)
    (agent.project / "a.py").write_text("1\ny\n")
    assert await agent.run(wait="0", tool_use_id="toolu_2", **write) == ALLOWED["claude-code"]
    assert "not run again" in denial(await agent.run(wait="0", tool_use_id="toolu_2", **write))


async def test_a_write_whose_file_changes_during_the_wait_is_asked_again_with_the_new_diff(gate, agent):
    (agent.project / "a.py").write_text("x\n")
    process = await agent.start("gemini", tool_name="write_file", tool_input={"file_path": "a.py", "content": "y\n"})
    request = await waiting(gate)
    (agent.project / "a.py").write_text("z\n")
    (await gate.decide(request)).expect(200)
    again = await gate.until(request, revision=2)
    assert "\n-z\n+y\n" in again["attachments"]["edit.diff"]
    assert (await decided(gate, process))[0] == ALLOWED["gemini"]


async def test_a_learned_search_asks_again_once_it_would_read_a_secret(gate, agent):
    search = {"host": "claude-code prompt", "tool_name": "Grep", "tool_input": {"pattern": "x"}}
    for _ in range(12):
        if await agent.run(wait="0", **search) == ALLOWED["claude-code prompt"]:
            break
        await decided(gate, await agent.start(**search))
    else:
        pytest.fail("The search was never learned.")
    (agent.project / ".env").write_text("A=1")
    assert "waiting" in denial(await agent.run(wait="0", **search), "claude-code prompt")
    assert ".env" in (await waiting(gate))["action"]["preconditions"]["found_on_disk"]


async def test_a_signal_withdraws_the_request(gate, agent):
    for number in (signal.SIGTERM, signal.SIGINT):
        process = await agent.start("gemini")
        request = await waiting(gate)
        process.send_signal(number)
        assert "interrupted" in denial(await output_of(process), "gemini")
        assert (await gate.get(request))["status"] == "withdrawn"


async def test_the_request_is_withdrawn_when_the_parent_is_gone(gate, agent):
    parent = await agent.start(command=("sh", "-c", '"$@" || exit 2', "sh", *HOOK))
    request = await waiting(gate)
    parent.kill()
    assert (await gate.answered(request))["status"] == "withdrawn"
    await parent.communicate()


async def test_a_gate_that_is_down_is_a_denial_for_each_host(agent):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        agent.use(f"http://127.0.0.1:{closed.getsockname()[1]}")
        outputs = await asyncio.gather(*(agent.run(host, "0", command=HOOK) for host in EVENTS))
    assert all("gate" in denial(output, host) for output, host in zip(outputs, EVENTS, strict=True))


async def test_a_gate_that_trickles_is_denied_when_the_wait_ends(agent):
    async def trickle(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n")
        while not writer.is_closing():
            writer.write(b" ")
            await asyncio.sleep(0.05)

    async with await asyncio.start_server(trickle, "127.0.0.1", 0) as server:
        agent.use(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        assert "no answer in time" in denial(await agent.run("codex", "1", command=patient_hook(2)))


@pytest.mark.parametrize(
    ("host", "fault", "cause"),
    [
        ("claude-code", {"stdin": b""}, "not JSON"),
        ("gemini", {"stdin": b"[]"}, "not a JSON object"),
        ("codex", {"hook_event_name": "SessionStart"}, "hook_event_name"),
        ("codex", {"tool_input": "ls"}, "tool_input"),
        ("claude-code prompt", {"wait": "soon"}, "Usage"),
    ],
)
async def test_bad_input_is_a_denial_that_names_the_cause(agent, host, fault, cause):
    assert cause in denial(await agent.run(host, **fault), host)


async def test_a_broken_installation_is_a_denial(agent):
    broken = "import sys; sys.modules['sayso.claiming'] = None; import sayso.hook.__main__"
    assert "sayso.claiming" in denial(await agent.run(command=(sys.executable, "-c", broken)))


async def test_the_gates_own_files_are_denied_without_asking(agent, sayso_home):
    patch = f"*** Begin Patch\n*** Add File: a\n+x\n*** Delete File: {sayso_home}/url\n*** End Patch"
    reason = denial(await agent.run("codex", tool_name="apply_patch", tool_input={"command": patch}))
    assert reason == f"This call was not run: {sayso_home}/url holds the gate's own keys or policy. Tell the user."


async def test_an_unknown_host_gets_the_denial_that_all_hosts_share():
    process = await asyncio.create_subprocess_exec(*HOOK, "other", stdin=PIPE, stderr=PIPE)
    assert b"Usage" in (await process.communicate())[1]
    assert process.returncode == 2


async def test_only_the_last_of_two_equal_calls_withdraws_their_request(gate, agent, monkeypatch):
    watchers, watch = asyncio.Queue(), gate.services.waiters.watch
    monkeypatch.setattr(gate.services.waiters, "watch", lambda *args: watchers.put_nowait(args) or watch(*args))
    hooks = []
    for call_id in ("toolu_1", "toolu_2"):
        hooks.append(await agent.start(tool_use_id=call_id))
        await watchers.get()
    request = await waiting(gate)
    for hook, afterwards in zip(hooks, ("pending", "withdrawn"), strict=True):
        hook.terminate()
        assert "interrupted" in denial(await output_of(hook))
        assert (await gate.get(request))["status"] == afterwards
