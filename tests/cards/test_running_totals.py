"""How a card words a request's standing against its limits."""

from decimal import Decimal

import pytest
from msgspec.structs import replace

from sayso_bot.channels.cards.plain import plain_text
from sayso_gate.model.charge import LimitUse

USE = LimitUse(
    name="refunds",
    per="",
    used=Decimal("80.00"),
    max=Decimal(100),
    window_seconds=86400,
    amount=Decimal(50),
    counts_calls=False,
    then="ask",
    over=True,
    held=False,
)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "Over a limit: refunds: 80 of 100 in the 24 hours to 15:30; this makes 130"),
        ({"over": False, "amount": Decimal("0.10"), "window_seconds": 3600}, "hour to 15:30; this makes 80.1\n"),
        ({"counts_calls": True, "window_seconds": 7 * 86400}, "80 of 100 calls in the 7 days to"),
        ({"amount": Decimal("1e-30")}, f"this makes 80.{'0' * 29}1"),
        ({"amount": None}, "to 15:30; this amount is missing, negative or unreadable"),
        ({"amount": None, "per": None}, "refunds: Whose total this belongs to cannot be read"),
        ({"then": "deny"}, "No approval passes this limit"),
        ({"held": True}, "After a restore, it counts as reached"),
        ({"per": "ann\u202e"}, "this makes 130 · for ann⟨U+202E⟩"),
    ],
)
def test_a_running_total_is_worded_truly(draw, changes, words):
    assert words in plain_text(draw(limits=(replace(USE, **changes),)))
