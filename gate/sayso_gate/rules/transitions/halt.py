"""What a halt makes of new requests, and of those that it strikes."""

from sayso_gate.model.change import Change
from sayso_gate.model.halt import HALTED, STOP
from sayso_gate.model.lifecycle import Move, advance, amend, born
from sayso_gate.model.request import OPEN, Automatic, Request, Status
from sayso_gate.rules.transitions.context import Context, record
from sayso_gate.rules.transitions.failures import outcome_unknown


def denied_by_halt(request: Request) -> Request:
    """Whatever policy or learning had made of it."""
    cause = {"reason": HALTED, "comment": STOP, "reasons": (STOP,), "rule": None, "grounds": ()}
    return born(request, Status.DENIED, decided_by=(Automatic.POLICY.value,), **cause)


def cut_off(context: Context, request: Request, cause: str) -> Change | None:
    """Nothing can be claimed of it afterwards, not even by a repeat. Expired, since a stale one could be revised."""
    if request.status in OPEN:
        return record(context, request, advance(request, Move.EXPIRE, reason=cause), Move.EXPIRE)
    if request.in_flight:  # a halt cannot call it back, so its outcome is still awaited
        return None if cause == HALTED else outcome_unknown(context, request, "The database went back in time.")
    if request.status is Status.CLAIMED and request.due_at:
        return record(context, request, amend(request, contents=None, due_at=None), "no_outcome_yet", cause=cause)
    return None
