"""One request against a batch of 100, over HTTP: making it, and approving it."""

from itertools import count
from typing import Any

import aiohttp
import msgspec

from bench.interfaces.setting import REQUESTER_KEY, REVIEWER_KEY, Setting
from bench.interfaces.table import Cost, Table, timed
from sayso_gate.model.batch import MOST_ITEMS

_SIZE = f"1 request, then a batch of {MOST_ITEMS}"
_orders = count()


class _Made(msgspec.Struct):
    id: str
    digest: str


async def measure(setting: Setting, table: Table) -> None:
    async with aiohttp.ClientSession(setting.gate.url, raise_for_status=True) as session:
        for path, items in (("/v1/requests", None), ("/v1/batches", MOST_ITEMS)):
            making, approving = await _costs(session, path, items, setting.quick_runs)
            table.add("HTTP: make", _SIZE, making)
            table.add("HTTP: approve", _SIZE, approving)


async def _costs(session: aiohttp.ClientSession, path: str, items: int | None, runs: int) -> tuple[Cost, Cost]:
    made: list[_Made] = []

    async def post(url: str, key: str, body: object) -> _Made:
        async with session.post(url, json=body, headers={"Authorization": f"Bearer {key}"}) as response:
            return msgspec.json.decode(await response.read(), type=_Made)

    async def make() -> None:
        body = {"items": [_refund() for _ in range(items)]} if items else _refund()
        made.append(await post(path, REQUESTER_KEY, body))

    async def approve() -> None:
        waiting = made.pop()
        await post(f"{path}/{waiting.id}/decisions", REVIEWER_KEY, {"verb": "approve", "digest": waiting.digest})

    return await timed(make, runs), await timed(approve, runs)


def _refund() -> dict[str, Any]:
    return {"action": {"tool": "refund", "args": {"order": f"A-{next(_orders)}", "amount": 50}}}
