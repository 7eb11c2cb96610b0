"""A call that the gate makes: its claim, and what came of it.

The claim names the one attempt that may send the call, and is committed before anything is sent. No step leads back
to `approved`, so whatever crashes, the call is sent once or not at all.
"""

from datetime import timedelta
from hashlib import sha256

from msgspec.structs import replace

from sayso_gate.model.call import CallResult, NotSent, Outcome, Unknown
from sayso_gate.model.change import Change, Guards
from sayso_gate.model.errors import Conflict
from sayso_gate.model.execution import Attempt, CallState, Execution
from sayso_gate.model.learning import Entries
from sayso_gate.model.lifecycle import Move, advance, amend, readable_contents, require
from sayso_gate.model.request import OPEN, Request, Status
from sayso_gate.rules.transitions.claim import spend
from sayso_gate.rules.transitions.context import Context, record
from sayso_gate.rules.transitions.failures import failure_jobs, new_cards, outcome_unknown

LONGEST_CALL = timedelta(seconds=130)  # a last resort: each sender gives up sooner
_TIME_TO_RECORD = timedelta(seconds=20)

_BY_GATE = {"called_by": "gate"}  # sets the gate's own word apart from a requester's report
_CORRECTED = "It did take effect. The service's answer came after a reviewer had recorded that it had none."

# A proxy's word that it lost the service's answer, or had to stop waiting for it.
_IN_DOUBT = frozenset({408, 499, 502, 504, 520, 524})
# The service refused the call as it stood. Not so with 409, which may mean that the same call is being carried out, or
# with 406, which some frameworks send after they have acted.
_NO_EFFECT = frozenset({*range(400, 406), 407, *range(410, 418), 421, 422, 423, 426, 428, 429, 431, 451, 501, 505})


def require_call(request: Request) -> None:
    if request.status in OPEN and readable_contents(request).destination is None:
        raise Conflict("no_call", "This request's tool has no `call`, so the gate cannot make it. Claim it instead.")


def idempotency_key(request: Request) -> str:
    """For the service. If a restore loses the request and its requester repeats it, the new one has the same key."""
    if request.call_key is None:
        return request.id
    return sha256(f"{request.call_key}{request.action_digest}".encode()).hexdigest()[:32]


def begin(context: Context, request: Request, attempt: Attempt, entries: Entries) -> Change | None:
    """Spend the approval for this attempt, or void it. None: an attempt has spent it already."""
    if request.execution:
        return None
    require_call(request)
    require(request, Move.CLAIM)
    execution = Execution(state=CallState.IN_FLIGHT, started_at=context.now)
    due_at = context.now + LONGEST_CALL + _TIME_TO_RECORD
    return spend(context, request, entries, facts=_BY_GATE, execution=execution, attempt=attempt, due_at=due_at)


def settle(context: Context, request: Request, attempt: Attempt, outcome: Outcome) -> Change | None:
    """Record what this attempt has learned, even if it had been given up on. None: there is nothing new."""
    execution = request.execution
    if execution is None or request.attempt != attempt:
        return None
    if isinstance(outcome, CallResult) and outcome.status in _IN_DOUBT:
        outcome = Unknown(f"The answer was {outcome.status}, which does not say whether the service acted.")
    if isinstance(outcome, Unknown):
        change = outcome_unknown(context, request, outcome.cause) if request.in_flight else None
    elif execution.state is CallState.RECORDED:
        change = _late_outcome(context, request, execution, outcome if isinstance(outcome, CallResult) else None)
    elif isinstance(outcome, NotSent):
        unsent = replace(execution, state=CallState.NOT_SENT, cause=outcome.cause)
        change = replace(_end(context, request, unsent, f"Nothing was sent. {outcome.cause}"), gives_back=True)
    else:
        answered = replace(execution, state=CallState.ANSWERED, status=outcome.status, cause=None)
        change = _end(context, request, answered, _failure_in(outcome.status))
        change = replace(change, result=outcome, gives_back=outcome.status in _NO_EFFECT)
    # What has happened stays true under any rights, so no epoch guards it.
    return change and replace(change, guards=Guards())


def _late_outcome(context: Context, request: Request, recorded: Execution, result: CallResult | None) -> Change:
    """A reviewer's record stands, unless it says "no effect" of a success: that invites a second call."""
    status = result.status if result else None
    facts = {"sent": bool(status), "answer": status, **_BY_GATE}
    if request.status is not Status.FAILED or status is None or _failure_in(status):
        return record(context, request, amend(request, attempt=None), Move.CORRECT, **facts)
    answered = Execution(state=CallState.ANSWERED, started_at=recorded.started_at, status=status, cause=_CORRECTED)
    cards = (*request.cards, *new_cards(context, request))
    after = advance(request, Move.CORRECT, execution=answered, attempt=None, cards=cards)
    return replace(record(context, request, after, Move.CORRECT, **facts), result=result)


def _failure_in(status: int) -> str | None:
    if status in range(200, 300):
        return None
    if status in _NO_EFFECT:
        return f"The service refused the call with {status}."
    return f"The service answered {status}. The call may have had some effect all the same."


def _end(context: Context, request: Request, execution: Execution, failure: str | None) -> Change:
    move = Move.FAIL if failure else Move.SUCCEED
    after = advance(request, move, execution=execution, attempt=None, failure=failure)
    change = record(context, request, after, move, answer=execution.status, note=failure, **_BY_GATE)
    return replace(change, jobs=change.jobs + failure_jobs(context, request)) if failure else change
