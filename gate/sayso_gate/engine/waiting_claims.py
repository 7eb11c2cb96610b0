"""Claims that wait on this replica. One can land in the very commit of its approval, which spares its caller a second.

This only saves time. A claim that would not simply win is left to be tried in the usual way, after the approval.
"""

import asyncio
from typing import Self

from sayso_gate.engine.workers import SMALL_BYTES, size_of
from sayso_gate.model.change import Change, Result
from sayso_gate.model.errors import Refusal
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.transitions.context import Context, Step
from sayso_storage.requests.store import RequestStore


class WaitingClaim:
    """It may be committed until its `with` block ends, unless its caller has hung up."""

    __slots__ = ("_request_id", "_waiting", "caller", "sent", "step")

    def __init__(self, waiting: "dict[str, WaitingClaim]", request_id: str, step: Step) -> None:
        self._waiting = waiting
        self._request_id = request_id
        self.step = step
        self.caller = asyncio.current_task()
        self.sent: tuple[Request, asyncio.Future[Result]] | None = None  # the request as claimed, and its commit

    def __enter__(self) -> Self:
        self._waiting.setdefault(self._request_id, self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._waiting.get(self._request_id) is self:
            del self._waiting[self._request_id]

    async def won(self) -> Request | None:
        """The claimed request, if this has landed. A commit that is under way is waited for."""
        if self.sent is None:
            return None
        claimed, commit = self.sent
        return claimed if await asyncio.shield(commit) is Result.LANDED else None


class WaitingClaims:
    def __init__(self, store: RequestStore) -> None:
        self._store = store
        self._waiting: dict[str, WaitingClaim] = {}  # the first for each request

    def offer(self, request_id: str, step: Step) -> WaitingClaim:
        return WaitingClaim(self._waiting, request_id, step)

    def commit_with(self, context: Context, approval: Change) -> asyncio.Future[Result] | None:
        """Commit a person's approval and the claim that waits for it, as one change. None if there is no such pair."""
        approved = approval.after
        if (
            approved.status is not Status.APPROVED
            or approval.before is None
            or approval.before.status is not Status.PENDING
        ):
            return None
        if approved.automatic or approved.batch or approval.guards.must_fit:  # their claims take more than one step
            return None
        waiting = self._waiting.pop(approved.id, None)
        if not waiting or (waiting.caller and waiting.caller.cancelling()) or size_of(approved.contents) > SMALL_BYTES:
            return None
        try:
            claim = waiting.step(context, approved)
        except Refusal:
            return None
        if claim is None or claim.after.status is not Status.CLAIMED:
            return None
        both = approval.followed_by(claim).guarded(unrewound=True)
        commit = asyncio.ensure_future(self._store.commit(both))
        waiting.sent = both.after, commit
        return asyncio.shield(commit)  # the reviewer may hang up, and the claim's caller must still hear
