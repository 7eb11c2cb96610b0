"""What is used of each limit, the hold on all of them after a restore, and the sweep of old charges."""

from datetime import timedelta

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.model.change import Event
from sayso_gate.model.charge import CounterUse
from sayso_gate.rules.config.policy import Limit
from sayso_storage import limits
from sayso_storage.db.database import Database

SWEEP_SECONDS = 60
KEPT_PAST_WINDOW = timedelta(days=1)  # for a reload that widens the window, or a clock that was wrong


class Limits:
    def __init__(self, database: Database, rights: Rights, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._clock = clock

    async def fullest(self, limit: Limit, most: int) -> tuple[list[CounterUse], int]:
        """Its highest totals, and how many it has that are not empty."""
        return await limits.fullest(
            self._database,
            limit.name,
            counts_calls=limit.sum is None,
            has_per=limit.per is not None,
            since=self._clock.now() - limit.window,
            most=most,
        )

    async def hold(self) -> None:
        """Does nothing in a gate that makes no calls, has no limits, and has no totals left of any."""
        config = self._rights.config
        makes_calls = bool(config.mcp) or any(tool.call for tool in config.tools.values())
        await limits.hold(self._database, even_if_unused=makes_calls or bool(config.limits))

    async def is_held(self) -> bool:
        """Whether every limit counts as reached and every call asks, because charges and calls may have been lost."""
        return await limits.is_held(self._database)

    async def acknowledge(self) -> bool:
        """The operator's word that the totals may count as they stand. False if nothing waited for it."""
        return await limits.drop_hold(self._database, Event("limits_acknowledged", None, {}), self._clock.now())

    async def keep_sweeping(self) -> None:
        async with self._clock.then_sleep(SWEEP_SECONDS):
            await self.sweep()

    async def sweep(self) -> None:
        cutoff = self._clock.now() - KEPT_PAST_WINDOW
        windows = {limit.name: limit.window for limit in self._rights.config.limits}
        while await limits.sweep(self._database, windows, cutoff):
            pass
