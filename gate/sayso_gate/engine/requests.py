"""The one loop through which every request is changed, by a caller or by its timer.

Postgres holds the truth, and a write names the version that it replaces. So replicas may race freely: one write lands,
and the others read the request again and start over.
"""

import asyncio
import logging
from collections.abc import Callable

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.log_context import about
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.waiters import Waiters
from sayso_gate.model.change import Change
from sayso_gate.model.errors import Refusal, no_such_request
from sayso_gate.model.keys import Keys
from sayso_gate.model.request import REQUEST_ID, Request, Status
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.stages import on_timer
from sayso_storage.db.database import Database
from sayso_storage.db.listener import Listener
from sayso_storage.requests import search
from sayso_storage.requests.store import RequestStore

TIMER_POLL_SECONDS = 1
TIMERS_AT_ONCE = 100

Step = Callable[[Context, Request], Change | None]

log = logging.getLogger(__name__)


class Requests:
    def __init__(
        self, database: Database, rights: Rights, waiters: Waiters, outbox: Outbox, keys: Keys, clock: Clock
    ) -> None:
        self._database = database
        self._rights = rights
        self._waiters = waiters
        self._outbox = outbox
        self._clock = clock
        self.store = RequestStore(database, keys.cipher, clock, self._committed)
        self.listener = Listener(database, self._answered_elsewhere)

    async def get(self, request_id: str) -> Request | None:
        return await self.store.get(request_id) if REQUEST_ID.fullmatch(request_id) else None

    async def load(self, request_id: str) -> Request:
        request = await self.get(request_id)
        if request is None:
            raise no_such_request()
        return request

    async def apply(self, request_id: str, step: Step) -> Request:
        """Commit what `step` makes of a request, after any timer that is due. Starts again if a rival got there first.

        A remembered copy may be the base of a write, which checks its version. Anything else rests on a fresh read.
        """
        with about(request_id):
            remembered = self.store.recent(request_id)
            while True:
                request = remembered or await self.load(request_id)
                fresh, remembered = remembered is None, None
                context = self._rights.context()
                if request.due_at and request.due_at <= context.now:
                    await self.store.commit(on_timer(context, request))
                    continue
                try:
                    change = step(context, request)
                except Refusal:
                    if fresh:
                        raise
                    continue
                if change is None:
                    if fresh:
                        return request
                elif await self.store.commit(change):
                    return change.after

    async def apply_own(self, requester: str, request_id: str, step: Step) -> Request:
        """As `apply`, for a requester. Another's request does not exist for it."""

        def if_own(context: Context, request: Request) -> Change | None:
            if request.requester != requester:
                raise no_such_request()
            return step(context, request)

        return await self.apply(request_id, if_own)

    async def fire_timers(self) -> None:
        """Fire what is due, or sleep until something is."""
        async with self._clock.then_sleep(TIMER_POLL_SECONDS) as sleep:
            timers = await search.next_timers(self._database, TIMERS_AT_ONCE)
            now = self._clock.now()
            # Every change starts by firing a timer that is due, so an empty one is enough.
            await asyncio.gather(*(self.apply(each, lambda *_: None) for each, due_at in timers if due_at <= now))
            if timers:
                sleep.seconds = min(sleep.seconds, (timers[0][1] - now).total_seconds())

    def _answered_elsewhere(self, request_id: str) -> None:
        self.store.forget(request_id)
        self._waiters.wake(request_id)

    def _committed(self, change: Change) -> None:
        if log.isEnabledFor(logging.INFO):
            _log_transition(change)
        if change.jobs:
            self._outbox.wake()
        if change.before and change.before.status is Status.PENDING and change.after.status is not Status.PENDING:
            self._waiters.wake(change.after.id, change.after)
            self.listener.announce(change.after.id)


def _log_transition(change: Change) -> None:
    """Names no person and quotes nothing that a requester wrote, since no erasure reaches a log."""
    request = change.after
    facts = {"request_id": request.id, "requester": request.requester, "status": request.status}
    for happened in change.events:
        log.info("%s", happened.kind, extra={"facts": facts})
