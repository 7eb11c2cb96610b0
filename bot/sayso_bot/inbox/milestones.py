"""Who did what to a request, and when, in the few lines of a row of History."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sayso_bot.channels.cards.calls import what_the_gate_saw
from sayso_gate.model.halt import HALTED
from sayso_gate.model.request import REVOKED, Automatic, Request, Status
from sayso_storage.requests.history import Course

_ANSWERS = {
    Status.REJECTED: "Rejected",
    Status.REPLAN: "Sent back",
    Status.DENIED: "Denied",
    Status.ANSWERED: "Answered",
    Status.DECLINED: "Declined",
}
_ENDINGS = {
    Status.CLAIMED: "Started by {requester}",
    Status.SUCCEEDED: "Succeeded",
    Status.FAILED: "Failed",
    Status.STALE: "The approval became void",
    Status.WITHDRAWN: "Withdrawn by {requester}",
    Status.EXPIRED: "Expired",
}
_CAUSES = {
    "abandoned": "Withdrawn, as {requester} stopped waiting",
    "unclaimed": "Expired, as it was never started",
    HALTED: "Expired, as {requester} was halted",
}


class Milestone(NamedTuple):
    text: str
    at: datetime
    quote: str | None = None


def milestones(request: Request, course: Course) -> Iterator[Milestone]:
    yield Milestone(f"Asked by {request.requester}", request.created_at)
    if request.decided_by:
        said = "; ".join(filter(None, (*request.choices, request.comment)))
        yield Milestone(
            _decision(request), course.moved_at if request.question else course.decided_at or request.created_at, said
        )
    elif course.decided_at and request.status in _ANSWERS:  # the names are erased
        yield Milestone(_ANSWERS[request.status], course.decided_at)
    if execution := request.execution:
        yield Milestone(what_the_gate_saw(execution, request.status)[-1], course.moved_at, course.note)
    elif ending := _ENDINGS.get(request.status):
        words = _CAUSES.get(request.reason or "", ending)
        yield Milestone(words.format(requester=request.requester), course.moved_at, course.note)


def _decision(request: Request) -> str:
    who = ", ".join(request.decided_by)
    if request.status is Status.DENIED and request.reason == HALTED:
        return f"Denied, as {request.requester} was halted"
    if request.reason == "repeated":
        return f"Rejected at once, as {who} had rejected the same call"
    if request.reason == REVOKED:
        return f"Approval revoked by {who}"
    if request.automatic is Automatic.LEARNING:
        return f"Passed unasked: {'; '.join(map(str, request.grounds)) or 'it had been learned'}"
    return f"{_ANSWERS.get(request.status, 'Approved')} by {who}"
