"""What a reviewer's deactivation makes of the requests that they have approved."""

from sayso_gate.model.change import Change
from sayso_gate.model.lifecycle import Move, advance, amend
from sayso_gate.model.request import Request, Status, joint_comment
from sayso_gate.rules.transitions.context import Context, record


def strike_vote(context: Context, request: Request, reviewer: str) -> Change | None:
    """Merely not counting it would do until the account is reactivated, and then it would count again."""
    if request.status is Status.APPROVED and reviewer in request.decided_by and not request.automatic:
        return record(context, request, advance(request, Move.VOID, reason="approvers_changed"), Move.VOID)
    votes = tuple(vote for vote in request.votes if vote.reviewer != reviewer)
    if request.status is not Status.PENDING or votes == request.votes:
        return None
    comment = joint_comment(votes) if request.comment == joint_comment(request.votes) else request.comment
    return record(context, request, amend(request, votes=votes, comment=comment), "vote_struck", reviewer=reviewer)
