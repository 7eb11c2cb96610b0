"""Requests as text for a terminal: the same card as in chat, and a table of many."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC

import msgspec

from sayso import Request
from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.plain import plain_text
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.terminal import Failure
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.view import RequestView

_COLUMNS = ("ID", "EXPIRES", "REQUESTER", "TOOL", "ARGUMENTS")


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
    expires = f"{view.expires_at.astimezone(UTC):%d %b %H:%M} UTC"
    return view.id, expires, view.requester, view.tool, json.dumps(view.args, ensure_ascii=False)
