"""The running gate's shared parts, and the one loop through which every request is changed."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable

from sayso_gate.background.waiters import Waiters
from sayso_gate.clock import Clock
from sayso_gate.config import Config
from sayso_gate.errors import NotFound, Refusal
from sayso_gate.keys import Keys
from sayso_gate.log_context import about
from sayso_gate.people.roster import LiveRoster
from sayso_gate.privacy.masking import Masker
from sayso_gate.refusals import RefusalRation
from sayso_gate.steps.context import Context, event
from sayso_gate.steps.stages import on_timer
from sayso_gate.views import RequestView, reviewer_view
from sayso_storage import audit
from sayso_storage.database import Database
from sayso_storage.listener import Listener
from sayso_storage.marks import MarkStore
from sayso_storage.records import Change, Event, Request, Status
from sayso_storage.requests import RequestStore

Step = Callable[[Context, Request], Change | None]

REQUEST_ID = re.compile(r"[0-9a-f]{20}")

log = logging.getLogger(__name__)


def no_such_request() -> NotFound:
    return NotFound("not_found", "There is no such request.")


class Core:
    masker: Masker

    def __init__(self, database: Database, keys: Keys, clock: Clock) -> None:
        self.database = database
        self.keys = keys
        self.clock = clock
        self.roster = LiveRoster(database, clock)
        self.waiters = Waiters(database, clock, self.roster.follow)
        self.listener = Listener(database, self._answered_elsewhere)
        self.requests = RequestStore(database, keys.cipher, clock, self._committed)
        self.marks = MarkStore(database)
        self.refusals = RefusalRation(database, clock)
        self.jobs_queued = asyncio.Event()
        self.rule_out_rewind: Callable[[], Awaitable[object]] | None = None  # set by a gate that keeps an audit head

    @property
    def config(self) -> Config:
        return self.roster.config

    async def configure(self, config: Config) -> None:
        await self.requests.enrol(config.requesters)
        await self.roster.configure(config)
        self.masker = Masker(config.secret_values(), {name: tool.secret_args for name, tool in config.tools.items()})

    def context(self) -> Context:
        return Context(self.config, self.keys, self.masker, self.clock.now())

    def masked(self, request: Request) -> RequestView:
        return reviewer_view(request, self.config, self.masker)

    async def load(self, request_id: str) -> Request:
        request = await self.requests.get(request_id) if REQUEST_ID.fullmatch(request_id) else None
        if request is None:
            raise no_such_request()
        return request

    async def apply(self, request_id: str, step: Step) -> Request:
        """Commit what `step` makes of a request, after any timer that is due. Starts again if a rival got there first.

        A remembered copy may be the base of a write, which checks its version. Anything else rests on a fresh read.
        """
        with about(request_id):
            return await self._apply(request_id, step)

    async def _apply(self, request_id: str, step: Step) -> Request:
        remembered = self.requests.recent(request_id)
        while True:
            request = remembered or await self.load(request_id)
            fresh, remembered = remembered is None, None
            context = self.context()
            if request.due_at and request.due_at <= context.now:
                await self.requests.commit(on_timer(context, request))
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
            elif await self.requests.commit(change):
                return change.after

    async def audit_refusal(self, request_id: str | None, refusal: Refusal, **facts: object) -> None:
        """Record a refused attempt, with the request as it stands if the attempt named one."""
        if not self.refusals.admits(refusal.code, facts):
            return
        request = await self.requests.get(request_id) if request_id else None
        context = self.context()
        if request:
            refused = event(context, request, "refused", cause=refusal.code, **facts)
        else:
            refused = Event("refused", None, {"cause": refusal.code, "policy": context.config.policy_hash, **facts})
        await audit.append(self.database, refused, context.now)

    def _answered_elsewhere(self, request_id: str) -> None:
        self.requests.forget(request_id)
        self.waiters.wake(request_id)

    def _committed(self, change: Change) -> None:
        if log.isEnabledFor(logging.INFO):
            _log_transition(change)
        if change.jobs:
            self.jobs_queued.set()
        if change.before and change.before.status is Status.PENDING and change.after.status is not Status.PENDING:
            self.waiters.wake(change.after.id, change.after)
            self.listener.announce(change.after.id)


def _log_transition(change: Change) -> None:
    """Names no person and quotes nothing that a requester wrote, since no erasure reaches a log."""
    request = change.after
    facts = {"request_id": request.id, "requester": request.requester, "status": request.status}
    for happened in change.events:
        log.info("%s", happened.kind, extra={"facts": facts})
