"""Reviewers going away and coming back, and what a change of people does to the requests that are waiting."""

from datetime import datetime, timedelta

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.model.change import Event
from sayso_gate.model.errors import Forbidden, Invalid
from sayso_gate.rules.config import Config
from sayso_gate.rules.transitions.stages import restaff
from sayso_storage.db.database import Database
from sayso_storage.people import roster

LONGEST_ABSENCE = timedelta(days=366)
REQUESTS_AT_ONCE = 100
SETTLE_SECONDS = 1


class Presence:
    def __init__(self, database: Database, rights: Rights, requests: Requests, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._clock = clock
        self._unsettled: set[str] = set()  # routes

    async def set_away(self, reviewer: str, until: datetime | None) -> None:
        """Mark a reviewer as away until a time, or with None as back."""
        now = self._clock.now()
        if reviewer not in self._rights.config.reviewers:
            raise Forbidden("not_entitled", "Only a reviewer can be away.")
        if until and not now < until <= now + LONGEST_ABSENCE:
            raise Invalid("bad_end", f"An absence must end in the future, and within {LONGEST_ABSENCE.days} days.")
        facts = {"reviewer": reviewer, "until": until} if until else {"reviewer": reviewer}
        event = Event(kind="away" if until else "back", request_id=None, content=facts)
        if until:
            await roster.set_absence(self._database, reviewer, until, event, now)
        else:
            await roster.drop_absence(self._database, reviewer, events=[(event, now)])
        await self._rights.refresh()

    async def restaff(self) -> None:
        """Keep waiting requests with people who can answer, and wait for the roster to change."""
        changed = self._rights.changed
        async with self._clock.then_sleep(SETTLE_SECONDS, changed):
            affected = _routes_on_roster(self._rights.config)
            self._unsettled |= affected  # with those of the time before, to which someone may have come back
            await self._restaff_unsettled()
        # Once more, for a request that was being written with the old roster during the first pass.
        await self._restaff_unsettled()
        if not changed.is_set():
            self._unsettled = affected
        await changed.wait()

    async def _restaff_unsettled(self) -> None:
        ids = await roster.waiting_on(self._database, self._unsettled) if self._unsettled else []
        for start in range(0, len(ids), REQUESTS_AT_ONCE):
            await self._requests.apply_each(ids[start : start + REQUESTS_AT_ONCE], restaff)


def _routes_on_roster(config: Config) -> set[str]:
    return {
        name
        for name, route in config.all_routes.items()
        if config.leavers
        or any(stage.groups or config.roster.away.intersection(stage.reviewers) for stage in route.stages)
    }
