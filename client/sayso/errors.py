"""What the client raises. Every way of not getting a yes from the gate is a `NotApproved`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sayso.records import Request

HALTED = "halted"
"""The `reason` of every refusal that a halt causes."""

# A request keeps this reason after the resume, so the words must hold then too.
_STOP = (
    "A person halted this requester. Stop work while the halt lasts. "
    "After the resume, make a new request. If this one had a key, use another."
)
_MEANING = {
    "pending": "is still waiting for a reviewer",
    "approved": "is approved, but its turn has not come",
    "rejected": "was rejected",
    "replan": "was sent back for a new plan",
    "denied": "was denied by policy",
    "expired": "expired",
    "withdrawn": "was withdrawn",
    "stale": "was approved, but things have changed since",
    "claimed": "was already claimed, and its outcome is not known",
    "succeeded": "already ran, and succeeded",
    "failed": "already ran, and failed",
}


class SaysoError(Exception):
    """The root of the client's errors. Its text is written for people."""

    def __reduce__(self) -> tuple[object, ...]:
        """Workflow engines copy errors between processes, and not every kind is built from its text alone."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class InvalidRequest(SaysoError, ValueError):
    """The request cannot be put to a reviewer as it stands, so nothing was sent."""


class NoClaim(SaysoError, LookupError):
    """`current_claim` was called outside an approved call."""


class NotApproved(SaysoError):
    """The action must not run. `status` says why, and `comment` holds the reviewer's words, if any."""

    status = "invalid"
    """The request's status; or `unreachable`, `refused`, or `invalid` for an answer that cannot be trusted."""
    reason: str | None = None
    comment: str | None = None
    request: Request | None = None

    @staticmethod
    def of(request: Request) -> NotApproved:
        """The error for a request whose status does not let it run."""
        message = f"Request {request.id} {_MEANING.get(request.status, 'has a status that this client does not know')}"
        if request.reason == "revoked":
            message = f"The approval of request {request.id} was revoked"
        if request.status in ("rejected", "replan") and request.decided_by:
            message += f" by {', '.join(request.decided_by)}"
        if request.reason and request.reason not in ("revoked", "rule"):  # The words around them say as much.
            message += f" ({request.reason})"
        message += f": {request.comment}" if request.comment else "."
        error = NotApproved(f"Request {request.id} will not run. {_STOP}" if request.reason == HALTED else message)
        error.status = request.status
        error.reason = request.reason
        error.comment = request.comment
        error.request = request
        return error


class NotAnswered(NotApproved):
    """A question has no answer. `status` is `declined`, `expired`, `withdrawn` or `pending`."""

    def __init__(self, request: Request) -> None:
        meaning = (_MEANING | {"declined": "was declined"}).get(request.status, "has no answer")
        by = f" by {', '.join(request.decided_by)}" if request.status == "declined" and request.decided_by else ""
        super().__init__(f"Question {request.id} {meaning}{by}." + (f" {_STOP}" if request.reason == HALTED else ""))
        self.status, self.reason, self.request = request.status, request.reason, request


class Unreachable(NotApproved):
    """No gate is set up, or it gave no answer before the deadline."""

    status = "unreachable"


class Refused(NotApproved):
    """The gate turned the call down. `reason` is its code for the cause."""

    status = "refused"

    def __init__(
        self, message: str, http_status: int = 0, reason: str | None = None, earlier: str | None = None
    ) -> None:
        super().__init__(message)
        self.http_status = http_status
        self.reason = reason
        self.earlier = earlier  # With `key_reused`: the id of the request that the key names, if for the same call.


class NotSent(NotApproved):
    """The call was approved, but certainly never reached the service. A new request may try again."""

    status = "not_sent"

    def __init__(self, request: Request, cause: str) -> None:
        super().__init__(f"The call of request {request.id} was not made. {cause}")
        self.request = request


class OutcomeUnknown(SaysoError):
    """The call may have taken effect, so it must not be repeated. That is why this is no `NotApproved`."""

    def __init__(self, request: Request, cause: str) -> None:
        super().__init__(
            f"The outcome of request {request.id} is unknown: its call may have taken effect. "
            f"Do not repeat it; have a person check with the service. ({cause})"
        )
        self.request = request


class ResultGone(SaysoError):
    """The call is over, as `request.status` says, but the gate has no answer of the service's to give."""

    def __init__(self, request: Request, cause: str) -> None:
        # A reviewer may have found that the call never ran.
        recorded = (request.data.get("execution") or {}).get("state") == "recorded"
        meaning = "is over" if recorded else _MEANING[request.status]
        super().__init__(f"Request {request.id} {meaning}. It was not sent again. ({cause})")
        self.request = request
