"""A batch of 10 and one of 100: made, shown and approved through each interface. Also one of 100 against a request."""

from collections.abc import AsyncIterator
from functools import partial
from itertools import count

from bench.interfaces.browser import Browser, signed_in
from bench.interfaces.setting import REQUESTER_KEY, REVIEWER_KEY, Setting, median_of, prose
from bench.interfaces.table import Cost, Table, once, timed
from sayso import AsyncGate, Item
from sayso_gate.model.batch import MOST_ITEMS
from sayso_gate.model.json import Json

_STEPS = 30
_orders = count()


async def measure(setting: Setting, table: Table) -> None:
    for items in (None, MOST_ITEMS):
        async for job, cost in _over_http(setting, items):
            table.add(f"{job}, against one request", f"1 request, then {MOST_ITEMS} items", cost)
    async with signed_in(setting.gate) as browser:
        await browser.load("")  # the first page of all also compiles the layout
        for items in (MOST_ITEMS // 10, MOST_ITEMS):
            for interface in (_over_http, partial(_in_the_inbox, browser), _commands, _client):
                async for job, cost in interface(setting, items):
                    table.add(job, f"{items} items", cost)
        waiting = 0
        for plans in (setting.history // 15, setting.history // 15 * 10):
            for _ in range(waiting, plans):
                await _make_plan(setting)
            waiting = plans
            cost = await timed(partial(browser.load, ""), setting.quick_runs)
            table.add(f"Inbox: pending, with plans of {_STEPS} steps", f"{plans} plans", cost)


async def _make_plan(setting: Setting) -> None:
    """Its steps wait in several queues, since they use several tools."""
    tools = ["back_up", *(("migrate", "restart")[step % 2] for step in range(1, _STEPS))]
    items = [{"action": {"tool": tool, "args": {"host": next(_orders)}}} for tool in tools]
    await setting.call("POST", "/v1/batches", REQUESTER_KEY, {"items": items})


def _refund() -> Json:
    order = next(_orders)
    args = {"order": f"A-{order}", "amount": 20 + order % 70, "note": prose(120, order)}
    return {"action": {"tool": "refund", "args": args}}


def _batch(items: int) -> Json:
    return {"items": [_refund() for _ in range(items)]}


async def _make(setting: Setting, items: int) -> Json:
    return await setting.call("POST", "/v1/batches", REQUESTER_KEY, _batch(items))


async def _over_http(setting: Setting, items: int | None) -> AsyncIterator[tuple[str, Cost]]:
    """With no `items`, a request by itself."""
    path = "/v1/batches" if items else "/v1/requests"
    bodies = [_batch(items) if items else _refund() for _ in range(setting.quick_runs + 1)]  # one is for the warm-up
    made: list[Json] = []

    async def make() -> None:
        made.append(await setting.call("POST", path, REQUESTER_KEY, bodies.pop()))

    async def approve() -> None:
        waiting = made.pop()
        decision = {"verb": "approve", "digest": waiting["digest"]}
        await setting.call("POST", f"{path}/{waiting['id']}/decisions", REVIEWER_KEY, decision)

    yield "HTTP: make a batch", await timed(make, setting.quick_runs)
    yield "HTTP: approve a batch", await timed(approve, setting.quick_runs)


async def _in_the_inbox(browser: Browser, setting: Setting, items: int) -> AsyncIterator[tuple[str, Cost]]:
    paths = [f"/batches/{(await _make(setting, items))['id']}" for _ in range(setting.runs)]
    yield "Inbox: a batch, the gate's first of that size", await once(browser.load(paths[0]))
    yield "Inbox: a batch, again", await timed(partial(browser.load, paths[0]), setting.runs)
    costs = [await once(browser.submit(path, await browser.load(path), verb="approve")) for path in paths]
    yield "Inbox: approve a batch, and see it", median_of(costs)


async def _commands(setting: Setting, items: int) -> AsyncIterator[tuple[str, Cost]]:
    ids = [(await _make(setting, items))["id"] for _ in range(setting.runs)]
    yield "`sayso show` of a batch", await setting.sayso("show", ids[0], key=REVIEWER_KEY)
    costs = [await setting.run("sayso", "approve", one, key=REVIEWER_KEY) for one in ids]
    yield "`sayso approve` of a batch", median_of(costs)
    plan = setting.folder / "plan.txt"
    plan.write_text("".join(f"true step {step}\n" for step in range(items)), encoding="utf-8")
    yield "`sayso batch`, allowed and run", await setting.sayso("batch", str(plan))


async def _client(setting: Setting, items: int) -> AsyncIterator[tuple[str, Cost]]:
    async with AsyncGate(setting.gate.url, REQUESTER_KEY) as requester:

        async def look_up(_: object) -> None:
            """The work itself takes no time."""

        async def run() -> None:
            await requester.batch([Item("lookup", {"order": next(_orders)}, look_up) for _ in range(items)])

        cost = await timed(run, setting.runs)
    yield "`AsyncGate.batch`, allowed and run", cost
