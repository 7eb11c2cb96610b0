"""The one loop through which every request is changed, by a caller or by its timer.

Postgres holds the truth, and a write names the version that it replaces. So replicas may race freely: one write lands,
and the others read the request again and start over.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from sayso_gate.engine.clock import LONGEST_STANDSTILL_SECONDS, Clock
from sayso_gate.engine.epochs import Epochs
from sayso_gate.engine.log_context import about
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.tasks import Work
from sayso_gate.engine.waiters import Waiters
from sayso_gate.engine.waiting_claims import WaitingClaims
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.batch import item_id, item_ids
from sayso_gate.model.change import Change, Result
from sayso_gate.model.charge import NO_TOTALS
from sayso_gate.model.errors import Conflict, Halted, NewerRecord, Refusal, contended, no_such_request
from sayso_gate.model.halt import HALTED
from sayso_gate.model.keys import Keys
from sayso_gate.model.request import REQUEST_ID, Request, Status
from sayso_gate.rules.config import Caller
from sayso_gate.rules.transitions.context import Context, Step
from sayso_gate.rules.transitions.halt import cut_off
from sayso_gate.rules.transitions.stages import on_timer
from sayso_gate.rules.transitions.turns import await_turn
from sayso_storage import halts
from sayso_storage.db.database import Database
from sayso_storage.db.listener import Listener
from sayso_storage.requests.store import RequestStore

MOST_ATTEMPTS = 100  # at one change; a lost one means that another call has got through

log = logging.getLogger(__name__)


class Requests:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        epochs: Epochs,
        waiters: Waiters,
        outbox: Outbox,
        keys: Keys,
        clock: Clock,
    ) -> None:
        self._database = database
        self._rights = rights
        self._epochs = epochs
        self._waiters = waiters
        self._outbox = outbox
        self.store = RequestStore(database, keys.cipher, clock, self._committed)
        self.waiting_claims = WaitingClaims(self.store)
        self.rule_out_rewind: Work | None = None  # set by a gate that keeps an audit head
        self.after_commit: Callable[[Change], None] | None = None  # set by a gate that traces
        self.listener = Listener(database, self._answered_elsewhere)

    async def get(self, request_id: str) -> Request | None:
        return await self.store.get(request_id) if REQUEST_ID.fullmatch(request_id) else None

    async def load(self, request_id: str) -> Request:
        request = await self.get(request_id)
        if request is None:
            raise no_such_request()
        return request

    async def get_each(self, ids: Iterable[str]) -> list[Request]:
        """Those that exist, and that this release can read."""
        reads = (_unless_newer(self.get, each) for each in ids)
        return [request for request in await asyncio.gather(*reads) if request]

    async def items_of(self, batch: str) -> list[Request]:
        """In their order. Empty if there is no such batch."""
        if not REQUEST_ID.fullmatch(batch):
            return []
        found = await self.store.get_all(item_ids(batch))
        return [request for request in found if request.batch == batch]

    async def outlines(self, ids: Iterable[str]) -> list[Request]:
        """As `get_each`, for lists and notices: a large request comes without its contents and action digest."""
        return await self.store.outlines(list(filter(REQUEST_ID.fullmatch, ids)))

    async def apply(
        self,
        request_id: str,
        step: Step,
        *,
        reads_contents: bool = False,
        adds: int = 0,
        permits: bool = False,
        unrewound: bool = False,
        in_any_epoch: bool = False,
    ) -> Request:
        """Commit what `step` makes of a request, after any timer that is due. Starts again if the commit refuses.

        A remembered copy may be the base of a write, since the commit checks its version and the epoch. Any other
        answer, a refusal too, rests on a fresh read of both.

        A step that `reads_contents` runs in a worker if they are large, with the bytes that it `adds`. It must pickle.
        One that `permits` an action raises `Halted` after a halt, even where it would only repeat an earlier answer.
        One that needs the database `unrewound` is neither committed nor answered until a rewind has been dealt with.
        One that only records a fact runs `in_any_epoch`, so on an outdated replica too.
        """
        with about(request_id):
            remembered, totals = self.store.recent(request_id), NO_TOTALS
            for _ in range(MOST_ATTEMPTS):
                if remembered is None and unrewound and self.rule_out_rewind:
                    await self.rule_out_rewind()
                if remembered is None and not in_any_epoch:
                    await self._epochs.confirm()
                request = remembered or await self.load(request_id)
                fresh, remembered = remembered is None, None
                context = self._rights.context(totals)
                if request.due_at and request.due_at <= context.now:
                    if await self._commit(context, await self._on_timer(context, request)) is Result.DEADLINE:
                        await asyncio.sleep(LONGEST_STANDSTILL_SECONDS * 2 / MOST_ATTEMPTS)  # the database is behind us
                    continue
                size = size_of(request.contents) + adds if reads_contents else 0
                try:
                    change = await offload(size, step, context, request)
                except Refusal as refusal:
                    if not fresh:
                        continue
                    if permits and isinstance(refusal, Conflict) and self._epochs.is_halted(request.requester):
                        raise Halted from None
                    raise
                if context.config is not self._rights.config:  # the people have changed while a worker was at it
                    continue
                if change and unrewound:
                    change = change.guarded(unrewound=True)
                if change is None:
                    if fresh and permits and await self._is_halted(request):
                        raise Halted
                    if fresh:
                        return request
                elif (result := await self._commit(context, change)) is Result.LANDED:
                    return change.after
                elif result is Result.OVER_TOTAL:
                    totals = totals.updated(await self._rights.totals(change.guards.must_fit))
            raise contended()

    async def _on_timer(self, context: Context, request: Request) -> Change:
        if request.batch and request.status is Status.APPROVED:
            earlier = await self.outlines(item_id(request.batch, position) for position in range(request.position))
            return await_turn(context, request, earlier) or on_timer(context, request)
        return on_timer(context, request)

    async def _commit(self, context: Context, change: Change) -> Result:
        """A request that a halt has struck is ended instead, so the next attempt finds it so."""
        if (with_claim := self.waiting_claims.commit_with(context, change)) and await with_claim is Result.LANDED:
            return Result.LANDED
        result = await self.store.commit(change)
        if result is Result.HALTED and change.before and (ending := cut_off(context, change.before, HALTED)):
            await self.store.commit(ending)
        return result

    async def _is_halted(self, request: Request) -> bool:
        return self._epochs.is_halted(request.requester) or await halts.is_struck(self._database, request.id)

    async def apply_each(self, ids: Iterable[str], step: Step) -> None:
        """As `apply`, leaving alone those that a newer release has written."""
        await asyncio.gather(*(_unless_newer(partial(self.apply, step=step), each) for each in ids))

    async def apply_own(
        self,
        caller: Caller,
        request_id: str,
        step: Step,
        *,
        reads_contents: bool = False,
        adds: int = 0,
        permits: bool = False,
        unrewound: bool = False,
    ) -> Request:
        """As `apply`, for a requester. Another's request does not exist for it."""
        own = partial(if_own, caller, step)
        return await self.apply(
            request_id, own, reads_contents=reads_contents, adds=adds, permits=permits, unrewound=unrewound
        )

    def _answered_elsewhere(self, request_id: str) -> None:
        self.store.forget(request_id)
        self._waiters.wake(request_id)

    def _committed(self, change: Change) -> None:
        if change.jobs:
            self._outbox.wake()
        if change.before and change.before.status is Status.PENDING and change.after.status is not Status.PENDING:
            self._waiters.wake(change.after.id, change.after)
            self.listener.announce(change.after.id)
        for transition in change.parts or (change,):
            if log.isEnabledFor(logging.INFO):
                _log_transition(transition)
            if self.after_commit:
                self.after_commit(transition)


def if_own(caller: Caller, step: Step, context: Context, request: Request) -> Change | None:
    context.config.require(caller)
    if request.requester != caller.name:
        raise no_such_request()
    return step(context, request)


def _log_transition(change: Change) -> None:
    """Names no person and quotes nothing that a requester wrote, since no erasure reaches a log."""
    request = change.after
    facts = {"request_id": request.id, "requester": request.requester, "status": request.status}
    for happened in change.events:
        log.info("%s", happened.kind, extra={"facts": facts})


async def _unless_newer(work: Callable[[str], Awaitable[Request | None]], request_id: str) -> Request | None:
    """The work begins only here, so a task that is cancelled before its first step leaves nothing unawaited."""
    try:
        return await work(request_id)
    except NewerRecord:
        return None
