"""Cards, as the stand-in's rules say that Telegram would show them."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sayso_bot.channels.cards.fit import fit
from sayso_bot.channels.cards.model import Card, Field, Part, Section
from sayso_bot.channels.cards.text import visible, visible_line
from sayso_bot.channels.telegram.render import card_text, fits
from sayso_bot.demo.standins.telegram.rules import Breach, live_parts, shown_text

PIECES = [
    "@everyone",
    "https://example.com",
    "/start",
    "a.com",
    "<b>",
    "```",
    "😀",
    "\t",
    "\r",
    "\n",
    "\u030a",
    " ",
    "x",
]
hostile = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), min_size=1, max_size=8).map("".join)


def card_of(pairs):
    fields = tuple(Field(visible_line(label), visible(value)) for label, value in pairs)
    return Card(
        request_id="r1",
        sections=(Section("Arguments", fields), Section(None, fields[:1], Part.DETAILS)),
        small_print=("Request r1",),
    )


@given(st.lists(st.tuples(hostile, hostile), max_size=5))
@example([(f"name{number}", "@everyone") for number in range(60)])  # short, but with too many entities
@example([("text", "😀" * 2100)])  # too long only in UTF-16
def test_request_text_arrives_unaltered_and_nothing_in_it_is_live(pairs):
    fitted = fit(card_of(pairs), fits)
    text = card_text(fitted.card)

    assert shown_text(str(text)) == str(text)
    assert text.length <= 4096
    assert live_parts(str(text), [entity.to_dict() for entity in text.entities]) == []
    whole = fitted.attachment.content.decode() if fitted.attachment else str(text)
    assert all(visible(value) in whole for _, value in pairs)


def test_a_value_of_several_lines_is_boxed():
    text = card_text(card_of([("script", "ls\nRequested by: root")]))
    assert [entity.type for entity in text.entities] == ["italic", "pre", "expandable_blockquote", "pre"]


@pytest.mark.parametrize(
    ("outer", "inner", "length"),
    [("code", "bold", 2), ("blockquote", "expandable_blockquote", 2), ("bold", "italic", 5)],
)
def test_the_stand_in_refuses_entities_that_cannot_nest(outer, inner, length):
    with pytest.raises(Breach, match="cannot start inside"):
        live_parts(
            "abcdef", [{"type": outer, "offset": 0, "length": 4}, {"type": inner, "offset": 1, "length": length}]
        )
