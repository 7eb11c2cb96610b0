"""A request's card for its page. It is drawn apart from the page, so that a worker can draw a large one."""

from typing import NamedTuple

from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.wording import ALWAYS_COVERS
from sayso_bot.inbox.diffs import diff_lines
from sayso_bot.inbox.rendering import fragment
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.view import RequestView
from sayso_gate.model.wall_clock import WallClock


class DrawnCard(NamedTuple):
    preview: str
    headline: str
    sections: str  # HTML
    footer: tuple[str, ...]
    small_print: tuple[str, ...]


def drawn_card(view: RequestView, wall_clock: WallClock) -> DrawnCard:
    card = build_card(CardState(view, buttons={}, wall_clock=wall_clock))
    sections = fragment("card.html", card=card, diff_lines=diff_lines, always_covers=ALWAYS_COVERS)
    return DrawnCard(card.preview, card.headline, sections, card.footer, card.small_print)
