"""Asking and deciding through the clients, the commands, the hook and the MCP proxy, as the arguments grow."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from itertools import count

import click

from bench.interfaces.browser import signed_in
from bench.interfaces.setting import REQUESTER_KEY, REVIEWER_KEY, Setting, installed, median_of, prose
from bench.interfaces.table import Cost, Table, once, timed
from sayso import AsyncGate, Gate
from sayso.records import Request
from sayso_gate.model.question import LONGEST_QUESTION

_MCP_SERVER = """
import json, sys
for line in sys.stdin:
    result = {"content": [{"type": "text", "text": "served"}]}
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line).get("id"), "result": result}), flush=True)
"""
_READABLE = 4000  # a longer line is not read, so the rule would not allow it
_serial = count()


async def measure(setting: Setting, table: Table) -> None:
    for characters in (setting.characters, setting.characters * 10):
        for interface in (_sync_client, _async_client, _question, _commands, _hook, _mcp_proxy):
            async for job, cost in interface(setting, prose(characters)):
                table.add(job, f"{characters:,} characters", cost)


async def _sync_client(setting: Setting, text: str) -> AsyncIterator[tuple[str, Cost]]:
    with Gate(setting.gate.url, REQUESTER_KEY) as requester, Gate(setting.gate.url, REVIEWER_KEY) as reviewer:
        # These block the loop, which has nothing else to do meanwhile.
        async def allowed() -> None:
            requester.ask("lookup", {"note": text})

        async def cycle() -> None:
            request = requester.submit("refund", {"note": text})
            reviewer.decide(request, "approve", digest=request.digest)
            requester.claim(requester.wait(request))

        yield "`Gate`: a call that policy allows", await timed(allowed, setting.quick_runs)
        yield "`Gate`: submit, decide, wait, claim", await timed(cycle, setting.quick_runs)


async def _async_client(setting: Setting, text: str) -> AsyncIterator[tuple[str, Cost]]:
    url = setting.gate.url
    async with AsyncGate(url, REQUESTER_KEY) as requester, AsyncGate(url, REVIEWER_KEY) as reviewer:

        async def allowed() -> None:
            await requester.ask("lookup", {"note": text})

        async def cycle() -> None:
            request = await requester.submit("refund", {"note": text})
            await reviewer.decide(request, "approve", digest=request.digest)
            await requester.claim(await requester.wait(request))

        yield "`AsyncGate`: a call that policy allows", await timed(allowed, setting.quick_runs)
        yield "`AsyncGate`: submit, decide, wait, claim", await timed(cycle, setting.quick_runs)


async def _question(setting: Setting, text: str) -> AsyncIterator[tuple[str, Cost]]:
    """The two sizes are a tenth of the longest question, and all of it."""
    question = text[: min(len(text) // 10, LONGEST_QUESTION)] or "?"
    async with AsyncGate(setting.gate.url, REQUESTER_KEY) as requester, signed_in(setting.gate) as browser:

        async def answered(answer: Callable[[str], Awaitable[Cost]]) -> Cost:
            asked: asyncio.Future[Request] = asyncio.get_running_loop().create_future()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(requester.question(question, ["Refund", "Replace"], on_pending=asked.set_result))
                return await answer((await asked).id)

        async def over_http(id_: str) -> Cost:
            choice = {"choices": ["Refund"]}
            return await once(setting.call("POST", f"/v1/questions/{id_}/answers", REVIEWER_KEY, choice))

        async def by_command(id_: str) -> Cost:
            return await setting.run("sayso", "answer", id_, "Refund", key=REVIEWER_KEY)

        async def after_a_look(id_: str) -> Cost:
            cost = await once(browser.load(f"/requests/{id_}"))
            await over_http(id_)
            return cost

        cycle = await timed(partial(answered, over_http), setting.quick_runs)
        yield "`AsyncGate`: a question of a tenth of that size, answered", cycle
        for job, answer in (("Inbox: such a question", after_a_look), ("`sayso answer` of it", by_command)):
            yield job, median_of([await answered(answer) for _ in range(setting.runs)])


async def _commands(setting: Setting, text: str) -> AsyncIterator[tuple[str, Cost]]:
    yield (
        "`sayso run`, allowed",
        await setting.sayso("run", "--", "true", *filter(str.isalpha, text[:_READABLE].split())),
    )
    async with AsyncGate(setting.gate.url, REQUESTER_KEY) as requester:
        ids = [(await requester.submit("refund", {"note": text, "order": run})).id for run in range(setting.runs)]
    yield "`sayso show`", await setting.sayso("show", ids[0], key=REVIEWER_KEY)
    yield "`sayso approve`", median_of([await setting.run("sayso", "approve", one, key=REVIEWER_KEY) for one in ids])


async def _hook(setting: Setting, text: str) -> AsyncIterator[tuple[str, Cost]]:
    project = setting.folder / "project"

    async def write() -> Cost:
        event = {
            "session_id": "bench",
            "cwd": str(project),
            "hook_event_name": "PreToolUse",
            "tool_name": "Write",
            "tool_input": {"file_path": str(project / "notes.txt"), "content": text},
            "tool_use_id": f"call-{next(_serial)}",
        }
        cost = await setting.run("sayso-hook", "claude-code", "--wait", "5", stdin=json.dumps(event))
        answer = json.loads(setting.output.read_bytes())["hookSpecificOutput"]
        if answer["permissionDecision"] != "allow":
            raise click.ClickException(f"The hook's call was not approved: {answer}")
        return cost

    yield "`sayso-hook`, an allowed write", median_of([await write() for _ in range(setting.runs)])


async def _mcp_proxy(setting: Setting, text: str) -> AsyncIterator[tuple[str, Cost]]:
    command = installed("sayso"), "mcp", "--", sys.executable, "-c", _MCP_SERVER
    env = setting.environment(REQUESTER_KEY)
    proxy = await asyncio.create_subprocess_exec(*command, env=env, stdin=PIPE, stdout=PIPE)

    async def call() -> None:
        assert proxy.stdin
        assert proxy.stdout
        params = {"name": "lookup", "arguments": {"note": text}}
        message = {"jsonrpc": "2.0", "id": next(_serial), "method": "tools/call", "params": params}
        proxy.stdin.write(json.dumps(message).encode() + b"\n")
        if b'"served"' not in (answer := await proxy.stdout.readline()):
            raise click.ClickException(f"The proxy did not pass the call on: {answer.decode()}")

    try:
        cost = await timed(call, setting.quick_runs)
    finally:
        proxy.terminate()
        await proxy.wait()
    yield "MCP proxy, an allowed call", cost
