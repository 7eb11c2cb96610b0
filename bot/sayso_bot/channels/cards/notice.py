"""A notice's lines as every channel shows them."""

from sayso_bot.channels.cards.text import visible_line
from sayso_gate.features.cards.channel import Notice

_LONGEST_LINE = 220  # a full notice of such lines fits a message, whatever their characters


def shown_lines(notice: Notice) -> list[str]:
    """Unlike a card's values, these may be cut: nobody approves anything by them."""
    lines = map(visible_line, notice.lines)
    return [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in lines]
