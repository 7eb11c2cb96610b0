"""Cards drawn from a view, with no gate behind them."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from sayso_bot.channels.cards.build import build_card
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.request import Status, Verb
from sayso_gate.model.view import RequestView
from sayso_gate.model.wall_clock import WallClock


@pytest.fixture(scope="session")
def view():
    deadline = datetime(2030, 3, 4, 15, 30, tzinfo=UTC)
    return RequestView(
        id="r1",
        status=Status.PENDING,
        reason=None,
        revision=1,
        action={"tool": "refund", "target": "shop", "args": {"order": "A-17", "amount": 100}},
        action_digest=None,
        digest="d",
        attachments={},
        previous_action=None,
        previous_attachments={},
        edited_by=None,
        editable={},
        release=(),
        rule=None,
        tool="refund",
        target="shop",
        args={"order": "A-17"},
        requester="agent",
        workflow=None,
        on_behalf_of=None,
        summary="Charged twice",
        evidence=None,
        impact=None,
        metadata=None,
        reasons=(),
        route="default",
        quorum=1,
        approvals=[],
        waiting_for=["first"],
        escalates_to=[],
        decided_by=(),
        comment=None,
        created_at=deadline,
        due_at=deadline,
        expires_at=deadline,
    )


@pytest.fixture(scope="session")
def draw(view):
    def card(args=None, **changes):
        if args is not None:
            changes["action"] = {"tool": "shell", "args": args}
        changed = replace(view, **changes)
        buttons = {Verb.REJECT: "r", Verb.APPROVE: "a"} if changed.status is Status.PENDING else {}
        return build_card(CardState(changed, buttons, wall_clock=WallClock(UTC, view.created_at)))

    return card
