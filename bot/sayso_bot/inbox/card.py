"""A request's card for its page. It is drawn apart from the page, so that a worker can draw a large one."""

from typing import NamedTuple

from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.wording import headline
from sayso_bot.inbox.rendering import fragment
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.view import RequestView


class DrawnCard(NamedTuple):
    headline: str
    sections: str  # HTML
    footer: tuple[str, ...]


def drawn_card(view: RequestView) -> DrawnCard:
    card = build_card(CardState(view, buttons={}))
    return DrawnCard(headline(view), fragment("card.html", card=card), (*card.footer, *card.small_print))
