"""A cycle in three HTTP calls from plain aiohttp, as a program that does not use Sayso's client would make it."""

import asyncio
import secrets
import time
from typing import Any

import aiohttp

from bench.cycles import ARGS, Parked
from bench.peers.turn import BenchError

_LONGEST_WAIT = 60


class PlainClient:
    def __init__(self, url: str, requester_key: str, reviewer_key: str) -> None:
        self._http = aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0))
        self._requester, self._reviewer = (
            {"Authorization": f"Bearer {key}", "Prefer": "return=minimal"} for key in (requester_key, reviewer_key)
        )

    async def park(self) -> Parked:
        request = await self._post("/v1/requests", self._requester, {"action": {"tool": "refund", "args": ARGS}})
        path = f"/v1/requests/{request['id']}"
        decision = {"verb": "approve", "digest": request["digest"]}
        claim = {
            "revision": request["revision"],
            "action_digest": request["action_digest"],
            "claim_key": secrets.token_hex(16),
        }

        async def resume() -> float:
            if not (await self._post(f"{path}/claim?wait={_LONGEST_WAIT}", self._requester, claim))["receipt"]:
                raise BenchError("A claim came without a receipt.")
            return time.perf_counter()

        return Parked(lambda: self._post(f"{path}/decisions", self._reviewer, decision), asyncio.create_task(resume()))

    async def aclose(self) -> None:
        await self._http.close()

    async def _post(self, path: str, headers: dict[str, str], body: object) -> Any:
        async with self._http.post(path, json=body, headers=headers) as response:
            if not response.ok:
                raise BenchError(f"POST {path} gave {response.status}: {await response.text()}")
            return await response.json()
