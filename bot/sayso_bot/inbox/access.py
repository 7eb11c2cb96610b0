"""What a reviewer may see in the inbox, and what they may answer."""

from sayso_bot.inbox.page import Visit
from sayso_gate.model.errors import Refusal
from sayso_gate.model.lifecycle import Move, require
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.transitions.decide import require_answerable, require_entitled


def may_see(visit: Visit, request: Request) -> bool:
    """The rule of the lists: a reviewer sees a request once it has reached their stage."""
    first_stage = visit.services.rights.config.route(request.route).first_stage_of(visit.reviewer)
    return first_stage is not None and (first_stage <= request.stage or request.is_erased)


def why_unanswerable(visit: Visit, request: Request, *, in_outline: bool = False) -> str | None:
    """Why an answer from this reviewer would be refused: nobody should fill in a form in vain."""
    try:
        require_entitled(visit.services.rights.context(), request, visit.reviewer)
        if request.question:
            require(request, Move.ANSWER)
        elif not (request.outcome_is_unknown or in_outline):
            move = Move.REVOKE if request.status is Status.APPROVED else Move.APPROVE
            require_answerable(request, request.digest, move)
    except Refusal as refusal:
        return str(refusal)
    return None
