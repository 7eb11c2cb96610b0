"""Halts, limits, the gate's own calls and sign-ins, on a gate of their own."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from itertools import count

from bench.calls import open_upstream
from bench.interfaces.browser import Browser, signed_in
from bench.interfaces.setting import REQUESTER_KEY, REVIEWER_KEY, Setting, prose
from bench.interfaces.table import Cost, Table, once, timed
from bench.scale.site import Site, open_site
from sayso import AsyncGate
from sayso_gate.model.json import Json

_POLICY = """
[tools.credit]
effect = "purchase"
amount_arg = "amount"
[tools.annotate]
effect = "write"
params = {{ order = "string", note = "string" }}
call = {{ method = "POST", url = "{url}/orders/{{order}}/refunds" }}
[[rules]]
name = "free"
when = 'tool in ["credit", "annotate"]'
then = "allow"
[[limits]]
name = "credit for each customer"
when = 'tool == "credit"'
sum = "amount"
per = "args.customer"
max = 100000
window = "24h"
then = "deny"
"""
_serial = count()


async def measure(setting: Setting, table: Table) -> None:
    async with (
        open_upstream() as upstream,
        open_site(setting.folder / "controls", _POLICY.format(url=upstream.url)) as site,
        signed_in(site.gate) as browser,
    ):
        setting = replace(setting, gate=site.gate)
        for times in (1, 10):
            many, characters = setting.history // 5 * times, setting.characters * times
            for size, jobs in (
                (f"{many:,} open requests", _halts(setting, browser, many)),
                (f"{many:,} customers", _limits(setting, browser, many)),
                (f"{characters:,} characters", _calls(setting, prose(characters))),
                (f"{10 * times} sign-ins", _sign_ins(setting, site, 10 * times)),
            ):
                async for job, cost in jobs:
                    table.add(job, size, cost)


async def _submit_all(setting: Setting, tool: str, calls: list[Json]) -> None:
    async with AsyncGate(setting.gate.url, REQUESTER_KEY) as requester:
        await asyncio.gather(*(requester.submit(tool, args) for args in calls))


async def _halts(setting: Setting, browser: Browser, open_requests: int) -> AsyncIterator[tuple[str, Cost]]:
    """A halt ends what is open, so each is timed once, on new requests."""
    fill = partial(_submit_all, setting, "refund", [{"order": f"A-{order}"} for order in range(open_requests)])
    await fill()
    yield "HTTP: halt", await once(setting.call("POST", "/v1/halt", REVIEWER_KEY, {}))
    yield "HTTP: resume", await once(setting.call("POST", "/v1/resume", REVIEWER_KEY, {}))
    await fill()
    yield "Inbox: halt", await once(browser.submit("/halt", await browser.load("/halt")))
    await setting.call("POST", "/v1/resume", REVIEWER_KEY, {})
    await fill()
    yield "`sayso halt`", await setting.run("sayso", "halt", key=REVIEWER_KEY)
    yield "`sayso resume`", await setting.run("sayso", "resume", key=REVIEWER_KEY)


async def _limits(setting: Setting, browser: Browser, customers: int) -> AsyncIterator[tuple[str, Cost]]:
    credits_ = [{"customer": f"C-{number}", "amount": 1 + number % 90} for number in range(customers)]
    await _submit_all(setting, "credit", credits_)
    async with AsyncGate(setting.gate.url, REQUESTER_KEY) as requester:
        cost = await timed(partial(requester.ask, "credit", credits_[0]), setting.quick_runs)
    yield "`AsyncGate`: an allowed call under a limit", cost
    yield "`GET /v1/limits`", await timed(partial(setting.call, "GET", "/v1/limits", REVIEWER_KEY), setting.runs)
    yield "Inbox: limits", await timed(partial(browser.load, "/limits"), setting.runs)
    yield "`sayso limits`", await setting.as_operator("limits")


async def _calls(setting: Setting, note: str) -> AsyncIterator[tuple[str, Cost]]:
    def args() -> Json:
        return {"order": str(next(_serial)), "note": note}

    async def over_mcp() -> None:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "annotate", "arguments": args()}}
        assert "refunded" in str(await setting.call("POST", "/mcp", REQUESTER_KEY, call))

    async with AsyncGate(setting.gate.url, REQUESTER_KEY) as requester:
        cost = await timed(lambda: requester.call("annotate", args()), setting.quick_runs)
    yield "`AsyncGate.call`, allowed", cost
    yield "`/mcp`, an allowed call", await timed(over_mcp, setting.quick_runs)
    yield "`sayso call`, allowed", await setting.sayso("call", "annotate", "order=A-1", f"note={note}")


async def _sign_ins(setting: Setting, site: Site, wanted: int) -> AsyncIterator[tuple[str, Cost]]:
    sign_ins = site.services.sign_ins
    for _ in range(wanted - len(await sign_ins.in_force())):
        await sign_ins.redeem((await sign_ins.new_link("manager")).rpartition("/")[2])
    yield "`sayso link`", await setting.as_operator("link", "manager")
    yield "`sayso sign-ins`", await setting.as_operator("sign-ins")
    ending = "sign-ins", "end", "--reviewer=manager", f"--config={site.gate.config_file}"
    yield "`sayso sign-ins end`", await setting.run("sayso", *ending)
