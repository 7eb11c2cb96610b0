"""Approval cycles through a real gate: a request is stored and waited on, a decision wakes the waiter, it claims."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sayso import AsyncGate

CONFIG = """
[requesters.bench]
key = "bench-requester-key"
[reviewers.bench]
key = "bench-reviewer-key"
"""
ARGS = {"order": "A-10452", "amount": 120, "currency": "EUR", "note": "Damaged in transit; see the photos. " * 7}
AT_ONCE = 64
PATIENCE_SECONDS = 600
_SETTLE_SECONDS = 0.015  # nothing tells a caller that its wait has begun


@dataclass(frozen=True)
class Parked:
    """Code that waits for a decision."""

    decide: Callable[[], Awaitable[object]]
    resumed: "asyncio.Task[float]"  # gives the `perf_counter` at which the code went on


@dataclass
class Clients:
    requester: AsyncGate
    reviewer: AsyncGate

    @classmethod
    def of(cls, url: str) -> "Clients":
        return cls(AsyncGate(url, "bench-requester-key"), AsyncGate(url, "bench-reviewer-key"))

    async def cycle(self) -> None:
        request = await self.requester.submit("refund", ARGS)
        waiting = asyncio.create_task(self.requester.wait(request))
        await self.reviewer.decide(request, "approve", digest=request.digest)
        await self.requester.claim(await waiting)

    async def park(self) -> Parked:
        request = await self.requester.submit("refund", ARGS)

        async def resume() -> float:
            await self.requester.claim(request, wait=PATIENCE_SECONDS)
            return time.perf_counter()

        return Parked(
            lambda: self.reviewer.decide(request, "approve", digest=request.digest), asyncio.create_task(resume())
        )

    async def close(self) -> None:
        await self.requester.close()
        await self.reviewer.close()


async def complete(park: Callable[[], Awaitable[Parked]]) -> None:
    """One cycle, in which the code that waits is also the code that claims."""
    parked = await park()
    await parked.decide()
    await parked.resumed


async def per_second(cycle: Callable[[], Awaitable[object]], at_once: int, seconds: float) -> float:
    """Run `at_once` loops of `cycle`, back to back."""
    started = time.perf_counter()

    async def loop() -> int:
        done = 0
        while time.perf_counter() - started < seconds:
            await cycle()
            done += 1
        return done

    counts = await asyncio.gather(*(loop() for _ in range(at_once)))
    return sum(counts) / (time.perf_counter() - started)


async def rates(cycle: Callable[[], Awaitable[object]], seconds: float) -> dict[str, float]:
    """Cycles a second after a warm-up: `many` at once for `seconds`, and `one` at once for a third of that."""
    await per_second(cycle, AT_ONCE, seconds / 6)
    return {"many": await per_second(cycle, AT_ONCE, seconds), "one": await per_second(cycle, 1, seconds / 3)}


async def resume_ms(park: Callable[[], Awaitable[Parked]], others: int, seconds: float) -> float:
    """The median time from sending a decision to the resumed code, while `others` more stay undecided."""
    crowd = [await park() for _ in range(others)]
    await asyncio.sleep(seconds / 3)
    delays: list[float] = []

    async def sample() -> None:
        parked = await park()
        await asyncio.sleep(_SETTLE_SECONDS)
        sent = time.perf_counter()
        await parked.decide()
        delays.append(await parked.resumed - sent)

    await per_second(sample, 1, seconds)
    if any(parked.resumed.done() for parked in crowd):
        raise RuntimeError("Code that nobody approved stopped waiting.")
    for parked in crowd:
        parked.resumed.cancel()
    await asyncio.gather(*(parked.resumed for parked in crowd), return_exceptions=True)
    return statistics.median(delays) * 1000
