"""Starts the orders at a steady rate, and each fault with its order."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Coroutine, Sequence
from contextlib import nullcontext

from bench.chaos.cluster import Cluster
from bench.chaos.faults import Saboteur
from bench.chaos.ledger import Ledger
from bench.chaos.orders import Order
from bench.chaos.plan import Fault, Kind
from bench.chaos.stories import Story

# Room for all who wait out a stalled replica, so that the others still get new requests.
_MOST_IN_FLIGHT = 1500
# Faults queue for their replica. The orders wait for a long queue, or its faults would strike after their time.
_MOST_FAULTS_DUE = 40
# Reviewers who hear nothing tap again. Without a bound, a backlog of taps would feed itself for minutes.
_MOST_IN_CHATS = 48
_CATCH_UP_SECONDS = 5  # of a stall, so much is made up for
_PROGRESS_SECONDS = 10


class _Room:
    """Runs so many tasks at most."""

    def __init__(self, tasks: asyncio.TaskGroup, size: int) -> None:
        self._tasks = tasks
        self._free = asyncio.Semaphore(size)
        self.begun = self.ended = 0

    async def start(self, work: Coroutine[None, None, None]) -> None:
        await self._free.acquire()
        self.begun += 1
        self._tasks.create_task(work).add_done_callback(self._end)

    def _end(self, _: object) -> None:
        self.ended += 1
        self._free.release()

    def __str__(self) -> str:
        return f"{self.ended} over, {self.begun - self.ended} under way"


async def play(
    cluster: Cluster, ledger: Ledger, saboteur: Saboteur, orders: Sequence[Order], plan: Sequence[Fault], rate: float
) -> None:
    due = defaultdict(list)
    for fault in plan:
        due[fault.order.number].append(fault)
    played_by_fault = {fault.order.number for fault in plan if fault.kind is Kind.KILLED_CLIENT}
    in_chats = asyncio.Semaphore(_MOST_IN_CHATS)

    async def play_story(order: Order) -> None:
        if order.route.platform:
            async with saboteur.changing_transports:  # so the seed fixes on which transport it begins
                pass
        async with in_chats if order.route.platform else nullcontext():
            await Story(cluster, ledger, order).play()

    tasks = asyncio.TaskGroup()
    stories, faults = _Room(tasks, _MOST_IN_FLIGHT), _Room(tasks, _MOST_FAULTS_DUE)
    progress = asyncio.create_task(_show_progress(stories, faults))
    try:
        async with tasks:
            next_at = time.monotonic()
            for order in orders:
                for fault in due.get(order.number, ()):
                    await faults.start(saboteur.inflict(fault))
                if order.number not in played_by_fault:
                    await stories.start(play_story(order))
                next_at = max(next_at + 1 / rate, time.monotonic() - _CATCH_UP_SECONDS)
                await asyncio.sleep(next_at - time.monotonic())
    finally:
        progress.cancel()


async def _show_progress(stories: _Room, faults: _Room) -> None:
    started = time.monotonic()
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS)
        print(f"{time.monotonic() - started:4.0f} s  stories: {stories}; faults: {faults}", file=sys.stderr)
