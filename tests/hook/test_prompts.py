"""The hook beside its host's own sandbox and prompts, from the event before a call to the one after it."""

import asyncio
import json
from asyncio.subprocess import PIPE

import pytest

from sayso.hook.events import call_in, host_prompts
from sayso.hook.options import Options, read_options, write_options
from sayso.hook.tools import HostCall
from sayso.hook.workspace import workspace_of
from sayso_gate.engine import waiter_leases
from tests.hook.test_hook import denial, output_of, specific
from tests.support.coding_agents import HOOK
from tests.support.harness import PEOPLE, key_of
from tests.support.waiting import eventually

RULES = """
[tools.execute]
editable = { command = "true" }

[[rules]]
name = "no reboots"
when = 'tool == "execute" && args.command.startsWith("reboot")'
then = "deny"

[[rules]]
name = "deploys"
when = 'tool == "execute" && args.command.startsWith("make deploy")'
then = "ask"

[[rules]]
name = "greetings"
when = 'tool == "execute" && args.command.startsWith("echo ") && !has(args.sandbox_permissions)'
then = "allow"
"""
PAYROLL = "[[rules]]\nname = 'payroll'\nwhen = 'target.contains(\"/payroll/\")'\nthen = 'deny'"
ALLOWED = specific("PermissionRequest", decision={"behavior": "allow"})


class Host:
    def __init__(self, gate, folder):
        self.gate, self.project = gate, folder / "project"
        self.options, self.transcript = folder / "options.json", folder / "transcript.jsonl"
        self.project.mkdir()
        self.write({"type": "session_meta", "payload": {"cwd": str(self.project)}})
        write_options(self.options, Options())

    def write(self, line):
        with self.transcript.open("a") as file:
            print(json.dumps(line, separators=(",", ":")), file=file)

    async def start(self, event, command="", host="codex", *, why=None, **fields):
        fields = {
            "hook_event_name": event,
            "session_id": "run",
            "cwd": str(self.project),
            "transcript_path": str(self.transcript),
            "permission_mode": "default",
            "tool_name": "Bash",
            "tool_input": {"command": command} | ({"description": why} if why else {}),
            **({} if event == "PermissionRequest" else {"tool_use_id": f"call {command}"}),
            **fields,
        }
        hook = (*HOOK, host, "--options", self.options)
        process = await asyncio.create_subprocess_exec(*hook, stdin=PIPE, stdout=PIPE)
        process.stdin.write(json.dumps(fields).encode())
        process.stdin.close()
        return process

    async def run(self, *args, **fields):
        return await output_of(await self.start(*args, **fields))

    async def requests(self, query=""):
        return (await self.gate.call("agent", "GET", f"/v1/requests{query}")).json["items"]

    async def cards(self, count=1):
        return await eventually(lambda: self.requests("?status=pending"), lambda found: len(found) == count)

    async def decided(self, process, verb="approve", **fields):
        [request] = await self.cards()
        (await self.gate.decide(request, verb, **fields)).expect(200)
        return await output_of(process), request


@pytest.fixture
def open_host(open_gate, tmp_path, monkeypatch):
    async def start(rules=RULES):
        gate = await open_gate(PEOPLE + rules)
        monkeypatch.setenv("SAYSO_URL", gate.url)
        monkeypatch.setenv("SAYSO_KEY", key_of("agent"))
        monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
        return Host(gate, tmp_path)

    return start


@pytest.fixture
async def host(open_host):
    return await open_host()


async def test_only_what_leaves_the_sandbox_is_asked_and_its_outcome_is_reported(host):
    assert await host.run("PreToolUse", "git push") is None
    assert await host.run("PermissionRequest", host="claude-code", tool_name="ExitPlanMode") is None
    assert await host.requests() == []
    assert "no reboots" in denial(await host.run("PreToolUse", "reboot"))

    output, request = await host.decided(await host.start("PermissionRequest", "git push", why="Ship"), comment="go")
    assert output == ALLOWED | {"systemMessage": "The reviewer says: go"}
    assert (request["summary"], request["action"]["args"]["sandbox_permissions"]) == ("Ship", "require_escalated")

    item = {"type": "CommandExecution", "id": "call git push", "exit_code": 1}
    host.write({"type": "event_msg", "payload": {"item": item}})
    told = specific("PostToolUse", additionalContext="The reviewer says: go")
    assert await host.run("PostToolUse", "git push", tool_response="") == told
    assert (await host.gate.get(request))["status"] == "failed"


async def test_a_yes_before_the_call_answers_its_prompt_once_and_no_other(host):
    _, request = await host.decided(await host.start("PreToolUse", "make deploy"))
    action = request["action"]
    other = action | {"args": action["args"] | {"command": "make deploy all"}}
    for wrong in ({"action": other, "workflow": "run"}, {"action": action, "workflow": "another"}):
        (await host.gate.post(request, "prompt", wrong | {"claim_key": "k"})).expect(409)
    assert await host.run("PermissionRequest", "make deploy") == ALLOWED
    assert len(await host.requests()) == 1

    _, second = await host.decided(await host.start("PermissionRequest", "make deploy"))
    again = {"action": second["action"], "workflow": "run", "claim_key": "k"}
    (await host.gate.post(second, "prompt", again)).expect(409)


async def test_the_card_shows_what_codex_writes_only_in_its_transcript(host):
    passed = {
        "cmd": "make deploy",
        "shell": "./bash",
        "sandbox_permissions": "require_escalated",
        "justification": "Go",
    }
    call = {"type": "function_call", "arguments": json.dumps(passed), "call_id": "call make deploy"}
    host.write({"type": "response_item", "payload": call})
    _, request = await host.decided(await host.start("PreToolUse", "make deploy"))
    assert (request["summary"], request["action"]["args"]["shell"]) == ("Go", "./bash")
    assert await host.run("PermissionRequest", "make deploy", why="Go") == ALLOWED


async def test_what_passed_unasked_does_not_thereby_leave_the_sandbox(host):
    write_options(host.options, Options(every_call=True))
    assert await host.run("PreToolUse", "echo hi") is None
    output, _ = await host.decided(await host.start("PermissionRequest", "echo hi"), "reject")
    assert "rejected" in denial(output, "claude-code prompt")
    assert [request["status"] for request in await host.requests()] == ["rejected", "failed"]


async def test_every_call_is_gated_where_the_host_never_prompts(host):
    process = await host.start("PreToolUse", "bash", "claude-code", permission_mode="bypassPermissions")
    _, request = await host.decided(process)
    assert "opens_live_shell" in request["dangers"]
    host.write({"type": "turn_context", "payload": {"sandbox_policy": {"type": "danger-full-access"}}})
    assert "rejected" in denial((await host.decided(await host.start("PreToolUse", "make"), "reject"))[0])


async def test_a_halt_denies_what_was_left_to_the_host_and_tells_the_agent_to_stop(host):
    (await host.gate.call("first", "POST", "/v1/halt", {})).expect(200)
    assert "Stop now" in denial(await host.run("PreToolUse", "git push"))


async def test_screening_follows_a_search_to_a_path_under_a_rule(open_host):
    host = await open_host(PAYROLL)
    assert await host.run("PreToolUse", "grep -r pay .") is None
    (host.project / "payroll").mkdir()
    (host.project / "payroll" / "may.csv").touch()
    assert "payroll" in denial(await host.run("PreToolUse", "cat payroll/may.csv"))
    assert "rejected" in denial((await host.decided(await host.start("PreToolUse", "grep -r pay ."), "reject"))[0])


async def test_an_answer_at_the_desk_closes_the_card(host):
    process = await host.start("PermissionRequest", "make", "claude-code")
    [request] = await host.cards()
    await eventually(lambda: host.gate.services.waiters._waiting)
    assert await host.run("PostToolUse", "make", "claude-code", tool_response={}) is None
    assert (await host.gate.get(request))["status"] == "withdrawn"
    await output_of(process)

    process = await host.start("PermissionRequest", "make", "claude-code")
    [request] = await host.cards()
    host.write({"message": {"content": [{"type": "text", "text": "[Request interrupted by user for tool use]"}]}})
    await output_of(process)
    assert (await host.gate.get(request))["status"] == "withdrawn"


async def test_a_killed_hooks_card_closes_but_not_just_after_an_outage(host, monkeypatch):
    services = host.gate.services
    monkeypatch.setattr(waiter_leases, "GRACE_SECONDS", 3600)
    process = await host.start("PermissionRequest", "make")
    [request] = await host.cards()
    await eventually(lambda: services.database.fetch("SELECT FROM waiter_leases"))
    process.kill()
    await process.communicate()
    await services.database.fetch("UPDATE waiter_leases SET held_until = '-infinity'")
    await services.waiter_leases.sweep()
    assert (await host.gate.get(request))["status"] == "pending"
    monkeypatch.setattr(waiter_leases, "GRACE_SECONDS", 0)
    await services.waiter_leases.sweep()
    assert (await host.gate.answered(request))["reason"] == "abandoned"


@pytest.mark.parametrize(
    ("path", "body"),
    [("/v1/requests", {"action": {"tool": "deploy", "args": {}}}), ("/v1/questions", {"text": "Which one?"})],
)
async def test_a_hook_that_is_killed_as_its_request_is_stored_has_a_lease(gate, monkeypatch, path, body):
    leases, stored, gone = gate.services.waiter_leases, asyncio.Event(), asyncio.Event()
    renew = leases.renew

    async def renew_late(*arguments):
        stored.set()
        await gone.wait()
        await renew(*arguments)

    monkeypatch.setattr(leases, "renew", renew_late)
    asking = asyncio.create_task(gate.call("agent", "POST", path, body | {"lease": 6}, headers={"Sayso-Waiter": "w"}))
    await eventually(stored.is_set)
    asking.cancel()
    (await gate.call("first", "GET", "/v1/requests")).expect(200)  # The gate sees the hang-up before this call.
    gone.set()
    await eventually(lambda: gate.services.database.fetch("SELECT FROM waiter_leases"))


async def test_equal_calls_each_get_their_own_answer(host):
    hooks = [await host.start("PermissionRequest", "cargo build", agent_id=name) for name in "ab"]
    for request in await host.cards(2):
        (await host.gate.decide(request)).expect(200)
    assert [await output_of(hook) for hook in hooks] == [ALLOWED, ALLOWED]

    hooks = [await host.start("PermissionRequest", "cargo test") for _ in range(2)]
    [shared] = await host.cards()
    await eventually(lambda: len(host.gate.services.waiters._waiting.get(shared["id"], ())) == 2)
    (await host.gate.decide(shared)).expect(200)
    [second] = await host.cards()
    await eventually(lambda: sum(hook.returncode is not None for hook in hooks) == 1)
    await eventually(lambda: host.gate.services.waiters._waiting.get(second["id"]))
    await host.run("PostToolUse", "cargo test", tool_response={"exit_code": 0})
    assert [(await host.gate.get(request))["status"] for request in (shared, second)] == ["succeeded", "pending"]
    (await host.gate.decide(second)).expect(200)
    assert [await output_of(hook) for hook in hooks] == [ALLOWED, ALLOWED]


async def test_a_yes_for_one_call_does_not_answer_the_prompt_of_the_next(host):
    await host.decided(await host.start("PreToolUse", "make", "claude-code", permission_mode="bypassPermissions"))
    assert await host.run("PreToolUse", "make", "claude-code", tool_use_id="next") is None
    output, _ = await host.decided(await host.start("PermissionRequest", "make", "claude-code"), "reject")
    assert "rejected" in denial(output, "claude-code prompt")


def test_later_lines_of_a_transcript_hide_neither_full_access_nor_a_commands_shell(tmp_path):
    def call(call_id, **passed):
        payload = {"type": "function_call", "call_id": call_id, "arguments": json.dumps(passed)}
        host.write({"type": "response_item", "payload": payload})

    host, turn = Host(None, tmp_path), {"cwd": "/resumed", "sandbox_policy": {"type": "danger-full-access"}}
    host.write({"type": "turn_context", "payload": turn})
    call("first", cmd="git status", shell="./script")
    for number in range(200):
        call(f"filler {number}", cmd="true")
    host.write({"type": "event_msg", "payload": {"invocation": {"arguments": {"type": "turn_context"}}}})

    event = {"transcript_path": str(host.transcript), "cwd": "/resumed", "tool_name": "Bash"}
    event["tool_input"] = {"command": "git status"}
    assert not host_prompts("codex", event)
    assert workspace_of("codex", event, {}).folder == "/resumed"
    assert call_in("codex", "prompt", event).args["shell"] == "./script"
    assert call_in("codex", "before", event | {"tool_use_id": "first"}).args["shell"] == "./script"


async def test_an_allow_rule_does_not_read_powershell_as_a_posix_line(host):
    for tool, status in (("Monitor", "approved"), ("PowerShell", "pending")):
        call = HostCall("claude-code", tool, {"command": r"echo a \; Remove-Item b"}, "/project")
        assert (await host.gate.ask(call.tool, call.args))["status"] == status


def test_a_long_id_keeps_every_digit_through_an_edit():
    call = HostCall("claude-code", "mcp__chat__post", {"to": {"id": 1234567890123456789, "as": "a"}}, "/project")
    assert call.args == {"to": {"id": "1234567890123456789", "as": "a"}}
    _, host_input = call.edited({"to": {"id": "1234567890123456781", "as": "b"}})
    assert host_input == {"to": {"id": 1234567890123456781, "as": "b"}}


@pytest.mark.parametrize("text", ["", "[]", '{"every_call": 0}', '{"every_call": false, "wait": -1}'])
def test_broken_options_mean_every_call(tmp_path, text):
    (tmp_path / "options.json").write_text(text)
    assert read_options(tmp_path / "options.json") == Options(every_call=True)
