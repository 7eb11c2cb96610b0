"""Audits refused attempts, within a quota so that a flood cannot fill the trail. The rest are counted."""

from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import get_args

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.tasks import Supervisor
from sayso_gate.model.change import Event
from sayso_gate.model.errors import Busy, Refusal
from sayso_gate.rules.config.callers import Role
from sayso_gate.rules.transitions.context import event
from sayso_storage.audit import events as audit
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable

PERIOD_SECONDS = 60
KEPT_PER_SOURCE = 30
KEPT_OF_STRANGERS = 120  # between them; the configuration bounds the number of all other sources
SUMMARY = "refusals_left_out"


class Refusals:
    def __init__(self, database: Database, rights: Rights, requests: Requests, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._clock = clock
        self._named: Counter[object] = Counter()
        self._strangers: Counter[object] = Counter()
        self._left_out: Counter[str] = Counter()

    async def record(self, request_id: str | None, refusal: Refusal, **facts: object) -> None:
        """With the request as it stands, if the attempt named one."""
        if isinstance(refusal, Busy) or not self._admits(refusal.code, facts):
            return
        request = next(iter(await self._requests.outlines([request_id])), None) if request_id else None
        context = self._rights.context()
        if request:
            refused = event(context, request, "refused", cause=refusal.code, **facts)
        else:
            refused = Event("refused", None, {"cause": refusal.code, "policy": context.policy, **facts})
        await audit.append(self._database, refused, context.now)

    def _admits(self, cause: str, facts: Mapping[str, object]) -> bool:
        """Whether this refusal gets an event of its own. Strangers cannot use up the share of someone with a name."""
        named = next(((role, facts[role]) for role in get_args(Role) if facts.get(role)), None)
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
    async def summarising(self, tasks: Supervisor) -> AsyncIterator[None]:
        """Ends a period each minute, and a last one on the way out."""
        try:
            async with tasks.always_running(refusals=self._each_period):
                yield
        finally:
            with suppress(DatabaseUnavailable):
                await self.end_period()

    async def _each_period(self) -> None:
        async with self._clock.then_sleep(PERIOD_SECONDS):
            await self.end_period()
