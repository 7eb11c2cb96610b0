"""Spends an approval, and records how the action went.

The stored request holds the truth, and its version lets only one claim land. This module gathers what the `claim`
transition needs, such as today's learning entries, and has the commit rule out a rewind that could revive an approval.

A claim that meets a conflict is audited. If the reply to a winning claim is lost, its `claim_key` gets the same answer
for a minute.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sayso_gate.engine.read import Reader
from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import Requests, if_own
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.change import Change
from sayso_gate.model.errors import Conflict
from sayso_gate.model.learning import Entries
from sayso_gate.model.lifecycle import Move, require
from sayso_gate.model.request import Automatic, Request, Status
from sayso_gate.rules.config import Caller
from sayso_gate.rules.transitions.claim import Claim, claim, report
from sayso_gate.rules.transitions.learning import patterns_today, require_disk_checked
from sayso_storage.db.errors import DatabaseUnavailable
from sayso_storage.learning import EntryStore

Spending = Callable[..., Change | None]  # a step that also takes `entries`


class Claims:
    def __init__(
        self, rights: Rights, requests: Requests, reader: Reader, entries: EntryStore, refusals: Refusals
    ) -> None:
        self._rights = rights
        self._requests = requests
        self._reader = reader
        self._entries = entries
        self._refusals = refusals

    async def claim(self, caller: Caller, request_id: str, attempt: Claim) -> Request:
        known = self._remembered(request_id, attempt.revision) or await self._requests.load(request_id)
        return await self._spend(caller, known, partial(claim, attempt=attempt), sends=False)

    async def claim_when_approved(self, caller: Caller, request_id: str, attempt: Claim, seconds: float) -> Request:
        """As `claim`, after waiting up to `seconds` for an answer."""
        step = partial(if_own, caller, partial(claim, attempt=attempt, entries={}))
        waiting = self._requests.waiting_claims.offer(request_id, step)
        try:
            with waiting:
                await self._hold(caller, request_id, attempt.revision, seconds)
        except Conflict:
            if claimed := await waiting.won():  # the wait ran out during that commit
                return claimed
            raise
        with suppress(DatabaseUnavailable):  # if it landed all the same, the claim below is its repeat
            if claimed := await waiting.won():
                return claimed
        return await self.claim(caller, request_id, attempt)

    async def spend(self, caller: Caller, request_id: str, step: Spending) -> Request:
        """As `claim`, for a call that the gate sends, by a step that takes whichever revision is approved."""
        known = self._requests.store.recent(request_id)
        if known is None or known.status is not Status.APPROVED:
            known = await self._requests.load(request_id)
        return await self._spend(caller, known, step, sends=True)

    async def _spend(self, caller: Caller, known: Request, spending: Spending, *, sends: bool) -> Request:
        request_id = known.id
        # A rewound database could hold an approval that has been spent, and lack charges. Without limits, what passed
        # unasked would pass again anyway, but the gate must not send it twice.
        unrewound = sends or bool(self._rights.config.limits) or not known.automatic
        step = partial(spending, entries=await self._entries_behind(known))
        try:
            request = await self._requests.apply_own(
                caller, request_id, step, reads_contents=True, permits=True, unrewound=unrewound
            )
        except Conflict as refusal:
            await self._refusals.record(request_id, refusal, requester=caller.name, verb="claim", channel="api")
            raise
        if request.status is Status.STALE:
            raise Conflict("stale", f"The approval is void ({request.reason}). Revise the request to ask again.")
        return request

    async def _hold(self, caller: Caller, request_id: str, revision: int, seconds: float) -> None:
        """Wait while this revision is pending. If it still is at the end, raise: that is no attempt to be audited.

        The server cancels the call of a caller that hangs up, so no claim follows for one that has gone.
        """
        known = self._remembered(request_id, revision)
        if known and known.status is Status.APPROVED and not known.automatic:
            return  # the answer came first, and the claim's commit checks that it still stands
        if known or (await self._reader.read(caller, request_id)).revision == revision:
            request = await self._reader.wait(caller, request_id, seconds)
            self._rights.config.require(caller)
            if request.status is Status.PENDING:
                require(request, Move.CLAIM)
            require_disk_checked(request)

    async def report(self, caller: Caller, request_id: str, ok: bool, note: str | None) -> Request:
        return await self._requests.apply_own(caller, request_id, partial(report, ok=ok, note=note))

    def _remembered(self, request_id: str, revision: int) -> Request | None:
        """A copy of another revision says nothing of who decided this one."""
        known = self._requests.store.recent(request_id)
        return known if known and known.revision == revision else None

    async def _entries_behind(self, request: Request) -> Entries:
        """For a learned approval: what people say of its patterns now. They may have changed their minds."""
        if request.automatic is not Automatic.LEARNING or request.contents is None:
            return {}
        matched = await offload(size_of(request.contents), patterns_today, self._rights.context(), request)
        return await self._entries.look_up(matched.keys if matched else ())
