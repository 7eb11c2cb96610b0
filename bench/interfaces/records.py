"""The inbox's pages and the commands that read records, as the history or the trace grows."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from functools import partial

import aiohttp
import click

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
        async for job, cost in _commands(setting):
            table.add(job, f"{size:,} requests", cost)
        async for job, cost in _inbox(setting, pending_id):
            table.add(job, f"{size:,} requests", cost)
        table.add("`GET /v1/events`, a page of 100", f"{size:,} requests", await _feed(setting, after=size))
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
        yield f"`sayso {command}`", await setting.sayso(*command.split(), f"--config={setting.gate.config_file}")


async def _inbox(setting: Setting, request_id: str) -> AsyncIterator[tuple[str, Cost]]:
    url = setting.gate.url
    pages = {
        "pending": "",
        "a request": f"/requests/{request_id}",
        "a workflow": f"/requests/{request_id}/workflow",
        "history": "/history",
        "a search that finds nothing": "/history?q=nowhere",
        "learned": "/learned",
        "burden": "/burden",
    }
    status, link = await setting.gate.command("link")
    if status:
        raise click.ClickException(link)
    cookies = aiohttp.CookieJar(unsafe=True)  # or it would keep none from an IP address
    async with aiohttp.ClientSession(cookie_jar=cookies, headers={"Origin": url}, raise_for_status=True) as browser:

        async def load(path: str) -> None:
            async with browser.get(f"{url}/inbox{path}") as response:
                if b"Sign out" not in await response.read():
                    raise click.ClickException(f"/inbox{path} was not shown to a signed-in reviewer.")

        (await browser.post(link.strip())).release()
        for name, path in pages.items():
            yield f"Inbox: {name}", await timed(partial(load, path), setting.runs * 2)


async def _feed(setting: Setting, after: int) -> Cost:
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {AUDITOR_KEY}"}, raise_for_status=True) as siem:

        async def load() -> None:
            async with siem.get(f"{setting.gate.url}/v1/events?after={after}") as response:
                await response.read()

        return await timed(load, setting.quick_runs)


async def _replay(setting: Setting, calls: int) -> Cost:
    trace = setting.folder / "trace.jsonl"
    trace.write_text("".join(json.dumps(_call(number)) + "\n" for number in range(calls)), encoding="utf-8")
    options = f"--workspace={_WORKSPACE}", f"--config={setting.gate.config_file}"
    return await setting.sayso("policy", "replay", str(trace), *options)
