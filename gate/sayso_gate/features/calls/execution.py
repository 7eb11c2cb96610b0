"""Has the gate make an approved call at most once, and gives every repeat of `execute` the same answer.

The stored request holds the truth. One attempt claims it in a commit, and only that attempt sends the call, after the
commit (see `sending`). Nothing makes a claimed request approved again. Any other attempt waits for the stored outcome.

If the sender dies or its time runs out, nobody can tell whether the service acted. The outcome is then recorded as
unknown, and the call is never sent again. A late answer or a reviewer's finding can still settle it.
"""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.read import Reader
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.calls.sending import Sending, unknown_outcome
from sayso_gate.features.upstreams.upstreams import Upstreams
from sayso_gate.model.call import CallResult, Unknown
from sayso_gate.model.errors import Busy, Conflict
from sayso_gate.model.execution import CallState
from sayso_gate.model.keys import Keys
from sayso_gate.model.lifecycle import Move, require
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.config import Caller
from sayso_gate.rules.transitions.execute import require_call, settle
from sayso_gate.rules.transitions.failures import RECORD_LOST, SENDER_LOST
from sayso_storage.db.database import Database
from sayso_storage.requests import results

RESULT_GONE = "result_gone"
RESULTS_KEPT = timedelta(hours=1)
JUST_NOW = timedelta(seconds=1)
POLL_SECONDS = 0.1
SWEEP_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Executed:
    request: Request
    result: CallResult


class Calls:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        requests: Requests,
        reader: Reader,
        sending: Sending,
        upstreams: Upstreams,
        keys: Keys,
        clock: Clock,
    ) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._reader = reader
        self._sending = sending
        self._upstreams = upstreams
        self._keys = keys
        self._clock = clock

    async def execute(self, caller: Caller, request_id: str, wait: float = 0) -> Executed:
        """Waits up to `wait` seconds for a decision, and then for as long as the call takes. Safe to cancel.

        Raises `Conflict` unless the service has answered.
        """
        if wait:
            await self._hold(caller, request_id, wait)
        if self._rights.config.mcp:
            await self._refresh_schema(caller, request_id)
        request, result = await self._sending.attempt(caller, request_id)
        while request.in_flight:
            request = await self._look_again(request)
        self._rights.config.require(caller)
        _require_answer(request)
        since = self._clock.now() - RESULTS_KEPT
        result = result or await results.read(self._database, self._keys.cipher, request_id, since, CallResult)
        if result is None:
            raise Conflict(RESULT_GONE, f"The call was made, and {request.status}. Its result is no longer kept.")
        return Executed(request, result)

    async def keep_sweeping(self) -> None:
        async with self._clock.then_sleep(SWEEP_SECONDS):
            await results.drop_bodies_before(self._database, self._clock.now() - RESULTS_KEPT)

    async def _hold(self, caller: Caller, request_id: str, seconds: float) -> None:
        """Wait while the request is pending. If it still is at the end, raise: that is no attempt to be audited."""
        known = self._requests.store.recent(request_id)
        if known and known.status is Status.APPROVED and known.requester == caller.name:
            return  # saves an allowed call a read
        require_call(await self._reader.read(caller, request_id))
        request = await self._reader.wait(caller, request_id, seconds)
        self._rights.config.require(caller)
        if request.status is Status.PENDING:
            require(request, Move.CLAIM)

    async def _refresh_schema(self, caller: Caller, request_id: str) -> None:
        known = self._requests.store.recent(request_id)
        if known and not self._rights.config.upstream_of(known.brief.tool):
            return
        request = await self._reader.read(caller, request_id)
        if request.status is Status.APPROVED and request.contents and request.contents.destination:
            has_waited = bool(request.votes) or self._clock.now() - request.created_at > JUST_NOW
            await self._upstreams.refresh(request.contents.destination, has_waited=has_waited)

    async def _look_again(self, request: Request) -> Request:
        """At a call that another attempt is making. One whose gate has died need not wait for its timer."""
        assert request.attempt is not None
        if not await self._sending.is_alive(request.attempt):
            step = partial(settle, attempt=request.attempt, outcome=Unknown(SENDER_LOST))
            return await self._requests.apply(request.id, step)
        if self._sending.stopping and not self._sending.is_local(request.attempt):
            raise Busy("stopping", "This gate is stopping, and the call is still in flight. Repeat the call.")
        await asyncio.sleep(POLL_SECONDS)
        outline = await self._requests.store.outline(request.id)  # a large one's contents are not worth reading again
        return outline if outline and outline.in_flight else await self._requests.load(request.id)


def _require_answer(request: Request) -> None:
    if request.execution is None:  # rewound while the call was in flight
        raise unknown_outcome(RECORD_LOST)
    cause = request.execution.cause
    match request.execution.state:
        case CallState.UNKNOWN:
            raise unknown_outcome(cause)
        case CallState.NOT_SENT:
            raise Conflict("not_sent", f"The call had no effect. {cause} To try again, make a new request.")
        case CallState.RECORDED:
            raise Conflict(request.status, recorded_finding(request))


def recorded_finding(request: Request) -> str:
    finding = "took effect" if request.status == "succeeded" else "had no effect"
    return f"The service's answer was lost. A reviewer has recorded that the call {finding}."
