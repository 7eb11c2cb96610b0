"""Requests as text for a terminal: the same card as in chat, and a table of many."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec

from sayso import Request
from sayso_bot.channels.cards.batch import batch_cards
from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.plain import plain_text
from sayso_bot.channels.cards.standing_out import counted
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.table import table
from sayso_bot.cli.terminal import Failure
from sayso_gate.features.cards.channel import CardState, SharedCard
from sayso_gate.model.batch import BatchView
from sayso_gate.model.gist import gist
from sayso_gate.model.json import Json
from sayso_gate.model.view import RequestView
from sayso_gate.model.wall_clock import WallClock

_COLUMNS = ("ID", "EXPIRES", "REQUESTER", "ACTION")
_View = TypeVar("_View")


def view_of(request: Request) -> RequestView:
    return _read(request.data, RequestView)


def batch_of(data: Json) -> BatchView:
    return _read(data, BatchView)


def _read(data: Json, kind: type[_View]) -> _View:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise Failure(f"The gate's answer cannot be read ({error}). Is it another version of Sayso?") from None


def in_full(view: RequestView) -> str:
    card = build_card(CardState(request=view, buttons={}))
    if view.question:
        return plain_text(card)
    batch = f"\nPart of batch {visible_line(view.batch)}" if view.batch else ""
    return f"{plain_text(card)}{batch}\nDigest {visible_line(view.digest)}"


def batch_in_full(batch: BatchView) -> str:
    shared = SharedCard(key=batch.id, batch=batch.id, items=tuple(batch.items))
    card, _ = batch_cards(CardState(request=batch.items[0], buttons={}), shared)
    return f"{plain_text(card)}\nDigest {visible_line(batch.digest)}"


def listing(views: Sequence[RequestView]) -> str:
    """A batch is one row."""
    rows: dict[str, list[RequestView]] = {}
    for view in views:
        rows.setdefault(view.batch or view.id, []).append(view)
    return table(_COLUMNS, map(_row, rows.values()))


def _row(views: Sequence[RequestView]) -> tuple[str, ...]:
    view = min(views, key=lambda each: each.expires_at)
    asker = f"{view.requester} ({view.agent.label})" if view.agent else view.requester
    what = f"Batch of {counted(views)}" if view.batch else gist(view)
    return view.batch or view.id, WallClock().time(view.expires_at), asker, what
