"""A batch: every item in full, each with a switch, and one form that answers those that are switched on."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from aiohttp import web
from msgspec.structs import replace

from sayso_bot.channels.cards.batch_wording import joint_headline, tally
from sayso_bot.channels.cards.standing_out import counted, dangers_among, number_of, stands_out
from sayso_bot.channels.cards.wording import danger_line
from sayso_bot.inbox.access import may_see, why_unanswerable
from sayso_bot.inbox.card import DrawnCard, drawn_card
from sayso_bot.inbox.drafts import Draft
from sayso_bot.inbox.page import ROOT, Visit, page
from sayso_bot.inbox.queue import address, cursor, paging_of
from sayso_bot.inbox.rendering import render
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.features.people.sign_in import CHANNEL
from sayso_gate.model.batch import item_ids
from sayso_gate.model.errors import Conflict, Forbidden, Invalid, Malformed, NotFound, Refusal
from sayso_gate.model.request import Request, Status, Verb
from sayso_gate.model.view import RequestView
from sayso_gate.model.wall_clock import WallClock
from sayso_gate.rules.transitions.decide import Decision

_SWITCH = "item:"  # followed by the item's id. Its value is the digest that was shown

routes = web.RouteTableDef()


class Item(NamedTuple):
    view: RequestView
    number: int
    card: DrawnCard
    why_unanswerable: str | None
    is_open: bool
    is_on: bool


@routes.get("/batches/{batch}")
@routes.post("/batches/{batch}/draft")
@page
async def show(visit: Visit) -> web.Response:
    """A draft comes back with its switches and its comment, and decides nothing."""
    return await _batch_page(visit)


@routes.post("/batches/{batch}")
@page
async def respond(visit: Visit) -> web.Response:
    verb, digest = visit.form.get("verb"), visit.form.get("digest")
    if verb not in (Verb.APPROVE, Verb.REJECT) or digest is None:
        raise Malformed("bad_form", "The form must carry approve or reject, and the digest of what was shown.")
    try:
        chosen = await _decide(visit, Verb(verb), digest)
    except (Conflict, Forbidden, Invalid) as refusal:
        return await _batch_page(visit, refusal)
    here = address(paging_of(visit), f"/batches/{visit.http.match_info['batch']}")
    said_yes = [item for item in chosen if item.status is Status.PENDING and visit.reviewer in item.approvals]
    more = f" Your approval of {len(said_yes)} is recorded, and more are needed." if said_yes else ""
    return visit.redirect(here, f"Of those switched on: {tally(chosen)}.{more}")


@routes.get("/batches/{batch}/live")
@page
async def live(visit: Visit) -> web.Response:
    """How each item stands, unless none has moved on from what the page has `seen`."""
    requests = await _outlines(visit)
    if visit.http.query.get("seen") == _mark(requests):
        return web.Response(status=204)
    return render("batch_states.html", status=200, visit=visit, **_states(visit, requests))


async def _decide(visit: Visit, verb: Verb, digest: str) -> list[RequestView]:
    """The items that were switched on, as they stand afterwards."""
    shown = {request.id: request.digest for request in await _outlines(visit)}
    chosen = {name.removeprefix(_SWITCH): seen for name, seen in visit.form.items() if name.startswith(_SWITCH)}
    if not chosen:
        raise Invalid("no_items", "Nothing was decided, since no item is switched on.")
    if not chosen.items() <= shown.items():
        raise Conflict("wrong_digest", "Nothing was decided: an item is not the one that you saw. It is now off.")
    comment = Draft.of(visit.form).comment
    decision = Decision(reviewer=visit.reviewer, verb=verb, digest=digest, channel=CHANNEL, comment=comment)
    after = await visit.services.batches.decide(visit.http.match_info["batch"], decision, only=chosen)
    return [visit.services.rights.short(request) for request in after if request.id in chosen]


async def _outlines(visit: Visit) -> list[Request]:
    batch = visit.http.match_info["batch"]
    found = await visit.services.requests.outlines(item_ids(batch))
    if not (seen := [request for request in found if request.batch == batch and may_see(visit, request)]):
        raise NotFound("not_found", "There is no such batch.")
    return seen


async def _batch_page(visit: Visit, refusal: Refusal | None = None) -> web.Response:
    # The outlines are read first, so that a change in between shows as one that the page has not seen.
    requests = {request.id: request for request in await _outlines(visit)}
    batch = await visit.services.batches.get(visit.caller, visit.http.match_info["batch"])
    views = [view for view in batch.items if view.id in requests]
    cards = [await _drawn(view, visit.wall_clock) for view in views]
    items = [_item(visit, requests[view.id], view, card) for view, card in zip(views, cards, strict=True)]
    subject = [item.view for item in items if item.is_open] or views  # the totals are of what a tap can approve
    waiting = [request for request in requests.values() if request.status is Status.PENDING]
    return visit.render(
        "batch.html",
        status=refusal.status if refusal else 200,
        refusal=refusal and str(refusal),
        batch=batch,
        items=items,
        counted=counted(subject),
        danger=danger_line(dangers_among(subject)),
        findings=stands_out(subject),
        foremost=min(waiting, key=cursor).id if waiting else views[0].id,
        draft=Draft.of(visit.form),
        filters=address(paging_of(visit), "").removeprefix(ROOT),
        **_states(visit, list(requests.values())),
    )


async def _drawn(view: RequestView, wall_clock: WallClock) -> DrawnCard:
    """Without what a grant would cover, since none is offered here."""
    await asyncio.sleep(0)  # so that a hundred small cards hold up other calls no longer than one does
    return await offload(size_of(view), drawn_card, replace(view, offers=(), teaches=()), wall_clock)


def _item(visit: Visit, request: Request, view: RequestView, card: DrawnCard) -> Item:
    is_pending = view.status is Status.PENDING
    why_not = why_unanswerable(visit, request, in_outline=True) if is_pending else None
    if is_pending and view.action is None:
        why_not = why_not or "Its details cannot be read, so it cannot be answered."
    # A refused form comes back with its switches as they were, but an item that has changed is off.
    is_on = not visit.form or visit.form.get(_SWITCH + view.id) == view.digest
    return Item(view, number_of(view), card, why_not, is_pending and not why_not, is_on)


def _states(visit: Visit, requests: Sequence[Request]) -> dict[str, object]:
    views = [visit.services.rights.short(request) for request in requests]
    return {
        "views": views,
        "headline": joint_headline(views),
        "live": f"{ROOT}/batches/{visit.http.match_info['batch']}/live?seen={_mark(requests)}",
        "waiting": " ".join(f"{view.position}.{view.revision}" for view in views if view.status is Status.PENDING),
    }


def _mark(requests: Sequence[Request]) -> str:
    return f"{len(requests)}-{sum(request.version for request in requests)}"
