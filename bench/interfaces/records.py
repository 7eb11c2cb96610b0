"""The inbox's pages and the commands that read records, as the history or the trace grows."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from functools import partial

from bench.interfaces.browser import signed_in
from bench.interfaces.setting import AUDITOR_KEY, REQUESTER_KEY, REVIEWER_KEY, Setting
from bench.interfaces.table import Cost, Table, timed
from sayso import AsyncGate
from sayso_gate.model.json import Json

_WORKSPACE = "/code/shop"
_AT_ONCE = 32
_LEFT_PENDING = 10  # one in so many


async def measure(setting: Setting, table: Table) -> None:
    stored = 0
    for size in (setting.history, setting.history * 10):
        pending_id = await _store(setting.gate.url, iter(range(stored, size)))
        stored = size
        for jobs in (_commands(setting), _inbox(setting, pending_id), _api(setting, size)):
            async for job, cost in jobs:
                table.add(job, f"{size:,} requests", cost)
        table.add("`sayso policy replay`", f"{size:,} calls", await _replay(setting, size))


def _call(number: int) -> Json:
    """A mix of calls that policy allows, that are learned, and that always need a person. No two are alike."""
    calls: tuple[Json, ...] = (
        {"tool": "refund", "args": {"order": f"A-{number}", "amount": 120}},
        {"tool": "lookup", "args": {"order": f"A-{number}"}},
        {"tool": "read_file", "args": {"path": f"{_WORKSPACE}/src/module_{number}.py"}},
        {"tool": "execute", "args": {"command": f"grep -rn name_{number} src | head -20", "cwd": _WORKSPACE}},
        {"tool": "execute", "args": {"command": f"python scripts/job_{number}.py", "cwd": _WORKSPACE}},
    )
    return calls[number % len(calls)]


async def _store(url: str, numbers: Iterator[int]) -> str:
    """Add to the history through the API, and give the id of a request that is still pending."""
    pending = []
    async with AsyncGate(url, REQUESTER_KEY) as requester, AsyncGate(url, REVIEWER_KEY) as reviewer:

        async def work() -> None:
            for number in numbers:
                call, workflow = _call(number), f"job-{number // 50}"
                request = await requester.submit(call["tool"], call["args"], workspace=_WORKSPACE, workflow=workflow)
                if number % _LEFT_PENDING == 0:
                    pending.append(request.id)
                elif request.status == "pending":
                    await reviewer.decide(request, "approve", digest=request.digest)

        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return pending[-1]


async def _commands(setting: Setting) -> AsyncIterator[tuple[str, Cost]]:
    yield "`sayso pending`, a tenth of them", await setting.sayso("pending", key=REVIEWER_KEY)
    for command in ("stats", "audit verify", "audit export"):
        yield f"`sayso {command}`", await setting.as_operator(*command.split())
    for command in ("learned list", "history list"):
        yield f"`sayso {command}`", await setting.sayso(*command.split(), key=REVIEWER_KEY)
    pack, jwks = setting.folder / "pack.zip", setting.folder / "jwks.json"
    pack.unlink(missing_ok=True)
    jwks.write_text(json.dumps(await setting.call("GET", "/.well-known/jwks.json", AUDITOR_KEY)), encoding="utf-8")
    packing = "audit", "pack", f"--out={pack}", f"--config={setting.gate.config_file}"
    yield "`sayso audit pack`", await setting.run("sayso", *packing)
    yield "`sayso audit verify --pack`", await setting.sayso("audit", "verify", f"--pack={pack}", f"--jwks={jwks}")


async def _inbox(setting: Setting, request_id: str) -> AsyncIterator[tuple[str, Cost]]:
    pages = {
        "pending": "",
        "a request": f"/requests/{request_id}",
        "a workflow": f"/requests/{request_id}/workflow",
        "history": "/history",
        "a search that finds nothing": "/history?q=nowhere",
        "learned": "/learned",
        "burden": "/burden",
    }
    async with signed_in(setting.gate) as browser:
        for name, path in pages.items():
            yield f"Inbox: {name}", await timed(partial(browser.load, path), setting.runs * 2)


async def _api(setting: Setting, stored: int) -> AsyncIterator[tuple[str, Cost]]:
    for job, path, key in (
        ("`GET /v1/events`, a page of 100", f"/v1/events?after={stored}", AUDITOR_KEY),
        ("`GET /v1/stats`", "/v1/stats", REVIEWER_KEY),
    ):
        yield job, await timed(partial(setting.call, "GET", path, key), setting.runs * 2)


async def _replay(setting: Setting, calls: int) -> Cost:
    trace = setting.folder / "trace.jsonl"
    trace.write_text("".join(json.dumps(_call(number)) + "\n" for number in range(calls)), encoding="utf-8")
    return await setting.as_operator("policy", "replay", str(trace), f"--workspace={_WORKSPACE}")
