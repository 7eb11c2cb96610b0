"""Every pair of status and move, against the lifecycle written out by hand."""

from datetime import UTC, datetime

import pytest

from sayso_gate.model.action import Action
from sayso_gate.model.errors import Conflict
from sayso_gate.model.lifecycle import Move, advance
from sayso_gate.model.request import Brief, Contents, Request, Status, Texts

ALLOWED = {
    ("pending", "voted"): "pending",
    ("pending", "escalated"): "pending",
    ("pending", "edited"): "pending",
    ("pending", "revised"): "pending",
    ("pending", "replanned"): "replan",
    ("pending", "approved"): "approved",
    ("pending", "rejected"): "rejected",
    ("pending", "expired"): "expired",
    ("pending", "withdrawn"): "withdrawn",
    ("approved", "claimed"): "claimed",
    ("approved", "revoked"): "rejected",
    ("approved", "voided"): "stale",
    ("approved", "expired"): "expired",
    ("approved", "withdrawn"): "withdrawn",
    ("stale", "revised"): "pending",
    ("stale", "expired"): "expired",
    ("stale", "withdrawn"): "withdrawn",
    ("claimed", "succeeded"): "succeeded",
    ("claimed", "failed"): "failed",
    ("failed", "late_outcome"): "succeeded",
}
NOW = datetime(2030, 1, 1, tzinfo=UTC)


def request_in(status):
    return Request(
        id="0" * 20,
        requester="agent",
        status=status,
        digest="digest",
        contents=Contents(action=Action("deploy", {}), texts=Texts()),
        brief=Brief(tool="deploy"),
        action_hash=b"",
        first_action_hash=b"",
        route="default",
        created_at=NOW,
        expires_at=NOW,
        due_at=NOW,
    )


@pytest.mark.parametrize(("status", "move"), ALLOWED)
def test_a_move_makes_the_next_version_and_erases_a_request_that_is_over(status, move):
    after = advance(request_in(Status(status)), Move(move))
    assert (after.status, after.version) == (ALLOWED[status, move], 2)
    over = after.status not in ("pending", "approved", "stale", "claimed")
    assert (after.contents is None, after.due_at is None) == (over, over)


@pytest.mark.parametrize("status", Status)
def test_every_other_move_is_a_conflict_that_names_the_status(status):
    for move in Move:
        if (status, move) not in ALLOWED:
            with pytest.raises(Conflict) as refused:
                advance(request_in(status), move)
            assert refused.value.code == ("not_question" if move in (Move.ANSWER, Move.DECLINE) else status)
