"""The lifecycle of a request: one table of transitions, with no I/O."""

from enum import StrEnum
from typing import Any

from msgspec.structs import replace

from sayso_gate.model.errors import Conflict
from sayso_gate.model.halt import HALTED
from sayso_gate.model.request import OPEN, REVOKED, Contents, Request, Status


class Move(StrEnum):
    """Named as in the audit trail."""

    VOTE = "voted"  # an approval that does not yet make the quorum
    APPROVE = "approved"
    REJECT = "rejected"
    REPLAN = "replanned"
    REVOKE = "revoked"
    EDIT = "edited"
    REVISE = "revised"
    ESCALATE = "escalated"
    EXPIRE = "expired"
    WITHDRAW = "withdrawn"
    CLAIM = "claimed"
    VOID = "voided"
    SUCCEED = "succeeded"
    FAIL = "failed"
    CORRECT = "late_outcome"  # the trail also gives this name to a late answer that changes no status
    ANSWER = "answered"
    DECLINE = "declined"


TRANSITIONS: dict[Status, dict[Move, Status]] = {
    Status.PENDING: {
        Move.VOTE: Status.PENDING,
        Move.ESCALATE: Status.PENDING,
        Move.EDIT: Status.PENDING,
        Move.REVISE: Status.PENDING,
        Move.APPROVE: Status.APPROVED,
        Move.REJECT: Status.REJECTED,
        Move.REPLAN: Status.REPLAN,
        Move.EXPIRE: Status.EXPIRED,
        Move.WITHDRAW: Status.WITHDRAWN,
    },
    Status.APPROVED: {
        Move.CLAIM: Status.CLAIMED,
        Move.REVOKE: Status.REJECTED,
        Move.VOID: Status.STALE,
        Move.EXPIRE: Status.EXPIRED,
        Move.WITHDRAW: Status.WITHDRAWN,
    },
    Status.STALE: {
        Move.REVISE: Status.PENDING,
        Move.EXPIRE: Status.EXPIRED,
        Move.WITHDRAW: Status.WITHDRAWN,
    },
    Status.CLAIMED: {
        Move.SUCCEED: Status.SUCCEEDED,
        Move.FAIL: Status.FAILED,
    },
    # A reviewer recorded that a call had no effect, and then the service's answer showed that it had.
    Status.FAILED: {
        Move.CORRECT: Status.SUCCEEDED,
    },
}

# A question has a table of its own, so that no step can lead from it to an approval.
QUESTION_TRANSITIONS: dict[Status, dict[Move, Status]] = {
    Status.PENDING: {
        Move.ESCALATE: Status.PENDING,
        Move.ANSWER: Status.ANSWERED,
        Move.DECLINE: Status.DECLINED,
        Move.EXPIRE: Status.EXPIRED,
        Move.WITHDRAW: Status.WITHDRAWN,
    },
}

_STANDING = {
    Status.PENDING: "This request is still waiting for a decision.",
    Status.APPROVED: "This request has already been approved.",
    Status.STALE: "This request changed after it was decided, and must be revised.",
    Status.CLAIMED: "This request has already been claimed.",
    Status.SUCCEEDED: "This request has already run.",
    Status.FAILED: "This request has already run, and failed.",
    Status.DENIED: "Policy denied this request.",
    Status.REJECTED: "This request has already been rejected.",
    Status.REPLAN: "This request has already been sent back for a new plan.",
    Status.EXPIRED: "Expired: this request is past its deadline.",
    Status.WITHDRAWN: "This request was withdrawn.",
}
# Whoever tries to stop a request must learn whether it is stopped, and what to do if it is not.
_CANNOT_STOP = {
    (Status.PENDING, Move.REVOKE): "This request is not approved, so there is nothing to revoke. Reject it instead.",
    (Status.APPROVED, Move.REJECT): "This request has already been approved. To stop it, revoke the approval.",
    (Status.CLAIMED, Move.REVOKE): "Too late to revoke: this request has already been claimed, and may be running.",
}

MAY_HAVE_BEEN_SENT = "The database went back in time, so this call may have been made already. It is not sent again."


def require(request: Request, move: Move) -> Status:
    """The status that `move` leads to. Raises if the request cannot make it."""
    table = QUESTION_TRANSITIONS if request.question else TRANSITIONS
    if request.status in table and (status := table[request.status].get(move)):
        return status
    if request.question and move not in QUESTION_TRANSITIONS[Status.PENDING]:
        raise Conflict("is_question", "This is a question. It can be answered or declined, but approves nothing.")
    if not request.question and move in (Move.ANSWER, Move.DECLINE):
        raise Conflict("not_question", "This request is not a question. Approve or reject it instead.")
    if request.reason == HALTED:
        raise Conflict(HALTED, "A halt of its requester has ended this request.")
    raise Conflict(request.status.value, _why_not(request, move))


def advance(request: Request, move: Move, **fields: Any) -> Request:
    return _entering(replace(request, version=request.version + 1, **fields), require(request, move))


def born(request: Request, status: Status, **fields: Any) -> Request:
    """A new request that is settled without asking anyone."""
    return _entering(replace(request, **fields), status)


def amend(request: Request, **fields: Any) -> Request:
    """The next version of a request."""
    return replace(request, version=request.version + 1, **fields)


def readable_contents(request: Request) -> Contents:
    """The contents of an open request."""
    if request.contents is None:
        raise Conflict("unreadable", "This request was stored under a key that has been retired. It must be sent anew.")
    return request.contents


def _why_not(request: Request, move: Move) -> str:
    if request.reason == REVOKED:
        return "The approval of this request has been revoked, so it will not run."
    if request.status in (Status.ANSWERED, Status.DECLINED):
        by = "".join(f" by {reviewer}" for reviewer in request.decided_by)
        return f"This question has already been {request.status}{by}."
    if request.may_have_been_sent:
        return MAY_HAVE_BEEN_SENT
    return _CANNOT_STOP.get((request.status, move)) or _STANDING[request.status]


def _entering(request: Request, status: Status) -> Request:
    if status in OPEN or status is Status.CLAIMED:  # a claim keeps its action a little longer, for a repeat
        return replace(request, status=status)
    return replace(request, status=status, contents=None, due_at=None)
