"""Plays an order whose requester is killed with -9, and started again with the same idempotency key."""

import asyncio
import json
import random
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from bench.chaos import requester
from bench.chaos.cluster import Cluster
from bench.chaos.ledger import Ledger
from bench.chaos.orders import Order
from bench.chaos.reviewers import ApiReviewers

_LONGEST_WAIT = 0.3
_AROUND_THE_CLAIM = 0.04


class KilledClient:
    """One that dies while it waits must still run its action once. One that dies later may lose it, never repeat it."""

    def __init__(self, cluster: Cluster, ledger: Ledger, order: Order, dice: random.Random) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self._order = order
        self._dice = dice
        self._account = ledger.accounts[order.number]

    async def play(self) -> None:
        moment = self._dice.choice(("waiting", "approved", "claimed"))
        async with self._process() as first:
            await self._reaches("waiting", first)
            if moment == "waiting":
                await asyncio.sleep(self._dice.uniform(0, _LONGEST_WAIT))
            else:
                self._account.client_killed = True
                await self._approve()
                if moment == "claimed":
                    await self._reaches("claimed", first)
                await asyncio.sleep(self._dice.uniform(0, _AROUND_THE_CLAIM))
            assert first.returncode is None, "the client ended before it was killed"
        async with self._process() as second:
            if moment == "waiting":
                await self._reaches("waiting", second)
                await self._approve()
            assert second.stdin
            second.stdin.close()  # a write would fail if it has ended already, finding its approval spent
            await second.wait()
            assert second.returncode == 0, "the client failed after its restart"

    async def _approve(self) -> None:
        assert self._account.request_id
        reviewers = ApiReviewers(self._cluster, self._ledger, self._order, self._account.request_id)
        await reviewers.answer(self._order.route.reviewers[0], "approve", await reviewers.look(1))

    async def _reaches(self, step: str, process: Process) -> None:
        assert process.stdout
        async for line in process.stdout:
            reached, request_id = line.decode().split()
            self._account.request_id = self._account.request_id or request_id
            if reached == step:
                return
        raise AssertionError(f"the client ended before it was {step}")

    @asynccontextmanager
    async def _process(self) -> AsyncIterator[Process]:
        """It is killed as the block ends."""
        order = self._order
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", requester.__file__),
            *(json.dumps(order.action["args"]), self._ledger.effects_file),
            env={
                "SAYSO_URL": self._dice.choice(self._cluster.gates).url,
                "SAYSO_KEY": self._cluster.keys[f"requester {order.route.name}"],
            },
            stdin=PIPE,
            stdout=PIPE,
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
