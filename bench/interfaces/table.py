"""Collects each job's cost at two sizes, and writes the table."""

import statistics
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

_COLUMNS = ("Job", "Usual size", "Usual, ms", "Ten times, ms", "Growth", "Processor, ms", "Peak memory, MiB")


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float | None = None  # these two are known only of a command
    peak_bytes: float | None = None


async def once(job: Awaitable[object]) -> Cost:
    started = time.perf_counter()
    await job
    return Cost(time.perf_counter() - started)


async def timed(job: Callable[[], Awaitable[object]], runs: int) -> Cost:
    """The median, after one run to warm up."""
    await job()
    return Cost(statistics.median([(await once(job())).seconds for _ in range(runs)]))


class Table:
    def __init__(self) -> None:
        self._jobs: defaultdict[str, list[tuple[str, Cost]]] = defaultdict(list)

    def add(self, job: str, size: str, cost: Cost) -> None:
        """Call it twice for a job, with the usual size first."""
        self._jobs[job].append((size, cost))

    def markdown(self) -> str:
        rows = [_row(job, size, usual, large) for job, ((size, usual), (_, large)) in self._jobs.items()]
        return "\n".join(f"| {' | '.join(row)} |" for row in (_COLUMNS, ("---", "---", *["--:"] * 5), *rows))


def _row(job: str, size: str, usual: Cost, large: Cost) -> tuple[str, ...]:
    return (
        job,
        size,
        f"{usual.seconds * 1000:,.1f}",
        f"{large.seconds * 1000:,.1f}",
        f"{large.seconds / usual.seconds:.1f}×",
        _both(usual.processor_seconds, large.processor_seconds, unit=0.001),
        _both(usual.peak_bytes, large.peak_bytes, unit=2**20),
    )


def _both(usual: float | None, large: float | None, unit: float) -> str:
    return "" if usual is None or large is None else f"{usual / unit:,.0f} → {large / unit:,.0f}"
