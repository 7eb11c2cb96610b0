"""A value is shown whole or moved to the attachment."""

import pytest

from sayso_bot.channels.cards.fit import Fitted, fit, without_approval
from sayso_bot.channels.cards.plain import plain_text
from sayso_bot.channels.cards.text import utf16_length
from sayso_gate.model.request import Verb


def fits(card):
    return utf16_length(plain_text(card)) <= 4096


def test_a_small_card_is_left_alone(draw):
    assert fit(draw(), fits) == Fitted(draw(), None)


def test_only_the_large_value_moves_and_the_file_holds_its_end(draw):
    fitted = fit(draw({"command": "x" * 5000 + "; rm -r /data", "note": "n" * 500}), fits)
    text = plain_text(fitted.card)
    assert "command: ⟨5,013 characters: read the attached file sayso-r1.txt⟩" in text
    assert "n" * 500 in text
    assert "x" * 5000 + "; rm -r /data" in fitted.attachment.content.decode()


@pytest.mark.parametrize(
    "args",
    [
        {"a": "🎉" * 2100},
        {"a": "x\u200b" * 600},
        {"k" * 5000: 1},
        {f"a{number}": number for number in range(3000)},
        {f"a{number}": "x" * 300 for number in range(300)},
    ],
    ids=["utf-16", "escapes", "long name", "many small", "many large"],
)
def test_any_card_is_made_to_fit_and_loses_nothing(draw, args):
    card = draw(args)
    fitted = fit(card, fits)
    assert fits(fitted.card)
    assert plain_text(fitted.card).startswith("▸ shell\n")
    assert fitted.attachment.content.decode() == plain_text(card) + "\n"


def test_a_redraw_with_a_longer_footer_moves_the_same_values(draw):
    for size in range(3000, 4100, 25):
        args = {"a": "x" * size}
        later = draw(args, quorum=2, approvals=["first"], escalates_to=["second", "third"])
        assert fit(draw(args), fits).card.sections == fit(later, fits).card.sections


def test_without_its_file_a_card_cannot_approve_and_says_how_to(draw):
    card = without_approval(fit(draw({"a": "x" * 5000}), fits).card)
    assert [button.verb for button in card.buttons] == [Verb.REJECT]
    assert "sayso approve r1" in plain_text(card)
    assert fits(card)
