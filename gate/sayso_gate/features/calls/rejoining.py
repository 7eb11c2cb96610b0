"""For callers that can name no idempotency key, as a model cannot: an equal call takes up the one before it.

Equal calls form a chain, and each one's idempotency key is made from the request before it. So two that race make one
request, however it is approved.
"""

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.requests import MOST_ATTEMPTS, Requests
from sayso_gate.engine.submit import Submissions
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.features.calls.execution import RESULTS_KEPT
from sayso_gate.model.action import Action
from sayso_gate.model.change import Change
from sayso_gate.model.errors import contended
from sayso_gate.model.keys import Keys
from sayso_gate.model.lifecycle import Move
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.create import REJECTION_MEMORY, Asked
from sayso_gate.rules.transitions.waiters import withdraw
from sayso_storage.db.database import Database
from sayso_storage.requests import results, search


class EqualCalls:
    def __init__(
        self, database: Database, requests: Requests, submissions: Submissions, keys: Keys, clock: Clock
    ) -> None:
        self._database = database
        self._requests = requests
        self._submissions = submissions
        self._keys = keys
        self._clock = clock

    async def submit(self, asked: Asked) -> tuple[Request, bool]:
        """The request for this call, and whether it is new.

        It is the last equal call's while that is pending, approved, in flight or of unknown outcome, until its result
        is `delivered`, for an hour after a reviewer recorded its success or a restore ended it, and for ten minutes
        after people refused it.
        """
        digest = await offload(size_of(asked.contents), Action.digest, asked.contents.action)
        kind = "equal questions" if asked.is_question else "equal calls"
        chain = self._keys.lookup_hash(kind, asked.caller.name, asked.workflow, asked.on_behalf_of, digest)
        last_id = await search.latest_call(self._database, chain)
        last = await self._requests.get(last_id) if last_id else None
        for _ in range(MOST_ATTEMPTS):
            if last and await self._stands(last, chain):
                return last, False
            if last and last.status is Status.STALE:  # such a caller cannot revise it
                await self._requests.apply_own(asked.caller, last.id, _withdraw_if_stale)
            # The line break keeps it apart from every key that a header can hold.
            key = f"{chain.hex()}\n{last.id if last else ''}"
            last, is_new = await self._submissions.submit(asked, key, chain=chain)
            if is_new:
                return last, True
        raise contended()

    async def delivered(self, request_id: str) -> None:
        """The caller has its result, so the next equal call is a new one."""
        await results.note_delivered(self._database, request_id)

    async def _stands(self, last: Request, chain: bytes) -> bool:
        now = self._clock.now()
        if last.status in (Status.PENDING, Status.APPROVED, Status.CLAIMED):
            return True
        if last.question:
            return await self._question_stands(last)
        if last.may_have_been_sent:
            return await search.has_event_since(self._database, last.id, Move.EXPIRE, now - RESULTS_KEPT)
        if last.status in (Status.REJECTED, Status.REPLAN):
            return await search.to_rejoin(self._database, chain, now - REJECTION_MEMORY) == last.id
        if last.status is Status.SUCCEEDED and last.execution and last.execution.recorded_at:
            return now - last.execution.recorded_at < RESULTS_KEPT  # its caller may still take it for undone
        return await results.awaits_delivery(self._database, last.id)

    async def _question_stands(self, last: Request) -> bool:
        """An answer for an hour, until it is delivered. Silence for ten minutes, so that a repeat learns of it."""
        now = self._clock.now()
        if last.status is Status.EXPIRED:
            return last.reason == "timeout" and now - last.expires_at < REJECTION_MEMORY
        if not await results.awaits_delivery(self._database, last.id):
            return False
        move = Move.ANSWER if last.status is Status.ANSWERED else Move.DECLINE
        if await search.has_event_since(self._database, last.id, move, now - RESULTS_KEPT):
            return True
        await self.delivered(last.id)  # or it would go on coming before later questions
        return False


def _withdraw_if_stale(context: Context, request: Request) -> Change | None:
    return withdraw(context, request) if request.status is Status.STALE else None
