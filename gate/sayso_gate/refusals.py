"""Rations the audit events for refused attempts, so that a flood cannot fill the trail. The rest are counted."""

from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from sayso_gate.background.loops import in_background, repeat
from sayso_gate.clock import Clock
from sayso_storage import audit
from sayso_storage.database import Database
from sayso_storage.errors import DatabaseUnavailable
from sayso_storage.records import Event

PERIOD_SECONDS = 60
KEPT_PER_SOURCE = 30
KEPT_OF_STRANGERS = 120  # between them; the configuration bounds the number of all other sources
SUMMARY = "refusals_left_out"


class RefusalRation:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._named: Counter[object] = Counter()
        self._strangers: Counter[object] = Counter()
        self._left_out: Counter[str] = Counter()

    def admits(self, cause: str, facts: Mapping[str, object]) -> bool:
        """Whether this refusal gets an event of its own. Strangers cannot use up a reviewer's or requester's share."""
        named = next(((role, facts[role]) for role in ("reviewer", "requester") if facts.get(role)), None)
        kept = self._named if named else self._strangers
        source = named or (facts.get("channel"), facts.get("platform_id"))
        if kept[source] < KEPT_PER_SOURCE and (named or kept.total() < KEPT_OF_STRANGERS):
            kept[source] += 1
            return True
        self._left_out[cause] += 1
        return False

    async def end_period(self) -> None:
        """The summary names nobody, so erasing a person's history need not touch it."""
        if causes := self._left_out.copy():
            summary = Event(SUMMARY, None, {"count": causes.total(), "causes": dict(causes)})
            await audit.append(self._database, summary, self._clock.now())
            self._left_out -= causes
        self._named.clear()
        self._strangers.clear()

    @asynccontextmanager
    async def summarising(self) -> AsyncIterator[None]:
        """Ends a period each minute, and a last one on the way out."""
        try:
            async with in_background(repeat(self._wait_out_period)):
                yield
        finally:
            with suppress(DatabaseUnavailable):
                await self.end_period()

    async def _wait_out_period(self) -> None:
        await self._clock.sleep(PERIOD_SECONDS)
        await self.end_period()
