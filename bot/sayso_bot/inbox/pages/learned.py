"""What the gate has learned from a reviewer, their recorded decisions, and their controls over both."""

from typing import TypeVar

import msgspec
from aiohttp import web

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.inbox.lists import Paging
from sayso_bot.inbox.page import ROOT, Visit, page
from sayso_bot.inbox.rendering import render
from sayso_bot.inbox.repeats import repeatable
from sayso_gate.api.learning import Automatic, DecisionQuery, Erasure, Owner, PatternQuery, UnaskedQuery, erase_history
from sayso_gate.features import search as searching
from sayso_gate.features.learning import controls
from sayso_gate.features.learning.hold import HELD_NOTICE
from sayso_gate.model.errors import Invalid
from sayso_gate.model.learning import EVERYONE

routes = web.RouteTableDef()

_HERE = f"{ROOT}/learned"
_FILTERS = ("q", "state", "limit")
_Fields = TypeVar("_Fields", bound=msgspec.Struct)


@routes.get("/learned")
@page
async def patterns(visit: Visit) -> web.Response:
    query = _read(visit, PatternQuery)
    found = await visit.services.records.patterns(visit.reviewer, query.limit, query.after, query.q, query.state)
    return visit.render(
        "learned.html",
        patterns=found.items,
        paging=Paging.read(_HERE, visit.http.query, *_FILTERS),
        longest_search=searching.LONGEST_TEXT,
        next=found.next,
        held=found.held and HELD_NOTICE,
        own_switches=[switch.tool for switch in found.switched_off if switch.reviewer != EVERYONE],
        operator_switches=[switch.tool for switch in found.switched_off if switch.reviewer == EVERYONE],
        enabled=visit.services.rights.config.learning.enabled,
        longest=controls.LONGEST_TOOL_NAME,
    )


@routes.post("/learned/forget")
@page
@repeatable
async def forget(visit: Visit) -> web.Response:
    changed = await visit.services.controls.forget(visit.reviewer, visit.form.get("pattern", ""))
    return _done(visit, changed.worded(f"Forgotten: {changed.name}."))


@routes.post("/learned/revoke")
@page
@repeatable
async def revoke(visit: Visit) -> web.Response:
    grant = visit.form.get("grant")
    changed = await visit.services.controls.revoke(visit.reviewer, visit.form.get("pattern", ""), grant)
    which = "Your grants are" if grant is None else "That grant is"
    return _done(visit, changed.worded(f"{which} revoked: {changed.name}."))


@routes.post("/learned/keep-asking")
@page
async def keep_asking(visit: Visit) -> web.Response:
    changed = await visit.services.controls.keep_asking(visit.reviewer, await _chosen_key(visit))
    return _done(visit, changed.worded(f"Your record will never unlock this: {changed.name}."))


@routes.post("/learned/undo-keep-asking")
@page
async def undo_keep_asking(visit: Visit) -> web.Response:
    changed = await visit.services.controls.undo_keep_asking(visit.reviewer, await _chosen_key(visit))
    return _done(visit, f"No longer set to keep asking: {changed.name}.")


@routes.post("/learned/automatic")
@page
async def automatic(visit: Visit) -> web.Response:
    choice = _read(visit, Automatic)
    changed = await visit.services.controls.set_automatic(visit.reviewer, on=choice.on, tool=choice.tool)
    which = f" for {changed.name}" if changed.name else ""
    return _done(visit, changed.worded(f"You turned learned approval {'on' if choice.on else 'off'}{which}."))


@routes.get("/learned/decisions")
@page
async def decisions(visit: Visit) -> web.Response:
    query = _read(visit, DecisionQuery)
    found = await visit.services.records.decisions(visit.reviewer, query.limit, query.after)
    return visit.render(
        "decisions.html", found=found, paging=Paging.read(f"{_HERE}/decisions", visit.http.query, "limit")
    )


@routes.get("/learned/unasked")
@page
async def unasked(visit: Visit) -> web.Response:
    services, query = visit.services, _read(visit, UnaskedQuery)
    key = await services.controls.key_of(visit.reviewer, query.pattern) if query.pattern else None
    return visit.render(
        "unasked.html",
        found=await services.unasked.page(visit.reviewer, query.limit, query.after, key),
        patterns=await services.records.described(visit.reviewer, [key] if key else []),
        paging=Paging.read(f"{_HERE}/unasked", visit.http.query, "pattern", "limit"),
    )


@routes.get("/learned/erase")
@page
async def confirm_erasure(visit: Visit) -> web.Response:
    return visit.render("erase.html", after=None)


@routes.post("/learned/erase")
@page
async def erase(visit: Visit) -> web.Response:
    erased = await erase_history(visit.services, Owner(visit.reviewer), _read(visit, Erasure))
    left_open = erased.open_requests or "left_open" in visit.form  # in this step, or an earlier one
    if erased.next:
        return visit.render("erase.html", after=erased.next, left_open=left_open)
    return render("erased.html", left_open=left_open)  # not a redirect: their sign-in has just ended


def _read(visit: Visit, kind: type[_Fields]) -> _Fields:
    """The form or query, within the same bounds as in the API."""
    given = visit.form or {name: value.strip() for name, value in visit.http.query.items() if value.strip()}
    try:
        return msgspec.convert(
            {name: given[name] for name in kind.__struct_fields__ if name in given}, kind, strict=False
        )
    except msgspec.ValidationError as error:
        raise Invalid("bad_field", f"Nothing was done. {error}.") from None


async def _chosen_key(visit: Visit) -> bytes:
    return await visit.services.controls.key_of(visit.reviewer, visit.form.get("pattern", ""))


def _done(visit: Visit, notice: str) -> web.Response:
    """Back to the page of the list on which the control was used."""
    paging = Paging.read(_HERE, visit.form, *_FILTERS)
    return visit.redirect(paging.address(paging.after), visible_line(notice))
