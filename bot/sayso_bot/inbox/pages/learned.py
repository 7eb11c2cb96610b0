"""What the gate has learned from a reviewer, their recorded decisions, and their controls over both."""

from typing import TypeVar

import msgspec
from aiohttp import web

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.inbox.page import ROOT, Visit, page
from sayso_bot.inbox.rendering import render
from sayso_bot.inbox.repeats import repeatable
from sayso_gate.api.learning import Automatic, DecisionQuery, Erasure, Owner, PatternQuery, erase_history
from sayso_gate.features.learning import controls
from sayso_gate.features.learning.hold import HELD_NOTICE
from sayso_gate.model.errors import Invalid
from sayso_gate.model.learning import EVERYONE

routes = web.RouteTableDef()

_HERE = f"{ROOT}/learned"
_Fields = TypeVar("_Fields", bound=msgspec.Struct)


@routes.get("/learned")
@page
async def patterns(visit: Visit) -> web.Response:
    query = _read(visit, PatternQuery)
    found = await visit.services.records.patterns(visit.reviewer, query.limit, query.after)
    return visit.render(
        "learned.html",
        patterns=sorted(found.items, key=lambda one: (not one.unlocked, -one.approved, one.name)),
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
    changed = await visit.services.controls.revoke(visit.reviewer, visit.form.get("pattern", ""))
    return _done(visit, changed.worded(f"Your grants are revoked: {changed.name}."))


@routes.post("/learned/keep-asking")
@page
async def keep_asking(visit: Visit) -> web.Response:
    changed = await visit.services.controls.keep_asking(visit.reviewer, await _chosen_key(visit))
    return _done(visit, changed.worded(f"Your record will never unlock this: {changed.name}."))


@routes.post("/learned/undo-keep-asking")
@page
async def undo_keep_asking(visit: Visit) -> web.Response:
    changed = await visit.services.controls.undo_keep_asking(visit.reviewer, await _chosen_key(visit))
    return _done(visit, f"Your wish to be asked is withdrawn: {changed.name}.")


@routes.post("/learned/automatic")
@page
async def automatic(visit: Visit) -> web.Response:
    choice = _read(visit, Automatic)
    changed = await visit.services.controls.set_automatic(visit.reviewer, on=choice.on, tool=choice.tool)
    which = f" for {changed.name}" if changed.name else ""
    return _done(visit, changed.worded(f"You turned automatic approval {'on' if choice.on else 'off'}{which}."))


@routes.get("/learned/decisions")
@page
async def decisions(visit: Visit) -> web.Response:
    query = _read(visit, DecisionQuery)
    found = await visit.services.records.decisions(visit.reviewer, query.limit, query.after)
    return visit.render("decisions.html", found=found)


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
    given = visit.form or visit.http.query
    try:
        return msgspec.convert(
            {name: given[name] for name in kind.__struct_fields__ if name in given}, kind, strict=False
        )
    except msgspec.ValidationError as error:
        raise Invalid("bad_field", f"Nothing was done. {error}.") from None


async def _chosen_key(visit: Visit) -> bytes:
    return await visit.services.controls.key_of(visit.reviewer, visit.form.get("pattern", ""))


def _done(visit: Visit, notice: str) -> web.Response:
    return visit.redirect(_HERE, visible_line(notice))
