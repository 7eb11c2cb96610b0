"""Reviewers going away and coming back, and what a change of people does to the requests that are waiting."""

import asyncio
from datetime import datetime, timedelta

from sayso_gate.config import Config
from sayso_gate.core import Core
from sayso_gate.errors import Forbidden, Invalid
from sayso_gate.steps.stages import restaff
from sayso_storage import roster
from sayso_storage.records import Event

LONGEST_ABSENCE = timedelta(days=366)
REQUESTS_AT_ONCE = 100
SETTLE_SECONDS = 1


async def set_away(core: Core, reviewer: str, until: datetime | None) -> None:
    """Mark a reviewer as away until a time, or with None as back."""
    now = core.clock.now()
    if reviewer not in core.config.reviewers:
        raise Forbidden("not_entitled", "Only a reviewer can be away.")
    if until and not now < until <= now + LONGEST_ABSENCE:
        raise Invalid("bad_end", f"An absence must end in the future, and within {LONGEST_ABSENCE.days} days.")
    facts = {"reviewer": reviewer, "until": until} if until else {"reviewer": reviewer}
    event = Event(kind="away" if until else "back", request_id=None, content=facts)
    if until:
        await roster.set_absence(core.database, reviewer, until, event, now)
    else:
        await roster.drop_absence(core.database, reviewer, events=[(event, now)])
    await core.roster.refresh()


class Restaffing:
    """Keeps waiting requests with people who can answer. Replicas may race: only one version of a request lands."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._unsettled: set[str] = set()  # routes

    async def __call__(self) -> None:
        """Go through the requests that the roster bears on, and wait for it to change."""
        core = self._core
        core.roster.changed.clear()
        affected = _routes_on_roster(core.config)
        self._unsettled |= affected  # with those of the time before, to which someone may have come back
        if self._unsettled:
            await self._restaff()
            # Once more, for a request that was being written with the old roster during the first pass.
            await core.clock.sleep(SETTLE_SECONDS, core.roster.changed)
            await self._restaff()
        if not core.roster.changed.is_set():
            self._unsettled = affected
        await core.roster.changed.wait()

    async def _restaff(self) -> None:
        ids = await roster.waiting_on(self._core.database, self._unsettled)
        for start in range(0, len(ids), REQUESTS_AT_ONCE):
            await asyncio.gather(*(self._core.apply(each, restaff) for each in ids[start : start + REQUESTS_AT_ONCE]))


def _routes_on_roster(config: Config) -> set[str]:
    return {
        name
        for name, route in config.all_routes.items()
        if any(stage.groups or config.roster.away.intersection(stage.reviewers) for stage in route.stages)
    }
