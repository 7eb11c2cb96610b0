"""Requests as text for a terminal: the same card as in chat, and a table of many."""

from collections.abc import Iterable, Sequence

import msgspec

from sayso import Request
from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.plain import plain_text
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.terminal import Failure
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.gist import gist
from sayso_gate.model.view import RequestView
from sayso_gate.model.wall_clock import WallClock

_COLUMNS = ("ID", "EXPIRES", "REQUESTER", "ACTION")


def view_of(request: Request) -> RequestView:
    try:
        return msgspec.convert(request.data, RequestView)
    except msgspec.ValidationError as error:
        raise Failure(f"The gate's answer cannot be read ({error}). Is it another version of Sayso?") from None


def in_full(view: RequestView) -> str:
    card = build_card(CardState(request=view, buttons={}))
    return f"{plain_text(card)}\nDigest {visible_line(view.digest)}"


def listing(views: Sequence[RequestView]) -> str:
    return table(_COLUMNS, map(_row, views))


def table(columns: Sequence[str], cells: Iterable[Sequence[object]]) -> str:
    rows = [columns, *([visible_line(str(cell)) for cell in row] for row in cells)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([*map(str.ljust, row[:-1], widths), row[-1]]) for row in rows)


def _row(view: RequestView) -> tuple[str, ...]:
    asker = f"{view.requester} ({view.agent.label})" if view.agent else view.requester
    return view.id, WallClock().time(view.expires_at), asker, gist(view)
