"""One request: its card, its timeline and the forms that answer it."""

from aiohttp import web
from msgspec.structs import replace

from sayso_bot.channels.cards.calls import FINDINGS
from sayso_bot.channels.cards.question import NO_SECRETS
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.channels.cards.wording import acknowledgement, grant_wording, headline
from sayso_bot.inbox.access import may_see, why_unanswerable
from sayso_bot.inbox.answers import REASONS, answer
from sayso_bot.inbox.card import drawn_card
from sayso_bot.inbox.drafts import Draft, editable_texts, fingerprint
from sayso_bot.inbox.kept import kept_as_text, with_kept_action
from sayso_bot.inbox.notices import Answered
from sayso_bot.inbox.page import ROOT, Visit, page
from sayso_bot.inbox.queue import address, checked_paging, next_address, paging_of
from sayso_bot.inbox.timeline import MOST_EVENTS, timeline
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.features.people.sign_in import CHANNEL
from sayso_gate.model.errors import Conflict, Forbidden, Invalid, NotFound, Refusal, no_such_request
from sayso_gate.model.gist import gist
from sayso_gate.model.request import Request, Status, Verb
from sayso_gate.model.view import RequestView
from sayso_storage.requests import history as request_history

WORKFLOW_REACH = 20

routes = web.RouteTableDef()


@routes.get("/requests/{id}")
@page
async def show(visit: Visit) -> web.Response:
    return await _request_page(visit, await _read(visit))


@routes.post("/requests/{id}")
@page
async def respond(visit: Visit) -> web.Response:
    paging = checked_paging(visit)
    try:
        verb, decided = await answer(visit, visit.http.match_info["id"])
    except (Conflict, Forbidden, Invalid) as refusal:
        try:
            return await _request_page(visit, await _read(visit), refusal)
        except NotFound:
            raise refusal from None
    view = visit.services.rights.short(decided)
    about = Answered(view.id, view.revision, visible_line(gist(view)))
    # An edit can move a request to a route or a stage that this reviewer is not on.
    if verb is Verb.EDIT and view.status is Status.PENDING and may_see(visit, decided):
        here = address(paging, f"/requests/{view.id}")
        return visit.redirect(here, "Edited. The changed action still needs approval.", about)
    if verb is Verb.REVOKE or verb.resolves:  # it was not in the queue, so there is no next one
        return visit.redirect(address(paging, f"/requests/{view.id}"), acknowledgement(view, verb), about)
    return visit.redirect(await next_address(visit, decided), acknowledgement(view, verb), about)


@routes.post("/requests/{id}/answer")
@page
async def answer_question(visit: Visit) -> web.Response:
    checked_paging(visit)
    form, question_id = visit.form, (await _outline(visit)).id
    decline = "decline" in form  # whatever was ticked or typed is then not sent
    choices = [value for name, value in form.items() if name.startswith("choice:") and value and not decline]
    text = None if decline else form.get("comment")
    try:
        ended = await visit.services.questions.answer(visit.reviewer, question_id, choices, text, decline, via=CHANNEL)
    except (Conflict, Forbidden, Invalid) as refusal:
        return await _request_page(visit, await _read(visit), refusal)
    view = visit.services.rights.short(ended)
    about = Answered(view.id, view.revision, visible_line(gist(view)))
    return visit.redirect(await next_address(visit, ended), headline(view), about)


@routes.get("/requests/{id}/next")
@page
async def skip(visit: Visit) -> web.Response:
    """Passes over a request without answering it."""
    return visit.redirect(await next_address(visit, await _outline(visit)))


@routes.post("/requests/{id}/draft")
@page
async def redraw(visit: Visit) -> web.Response:
    """The request as it is now, with what was typed. It decides nothing."""
    return await _request_page(visit, await _read(visit))


@routes.post("/requests/{id}/reveal")
@page
async def reveal(visit: Visit) -> web.Response:
    """Answers with the page itself: no address shows what was revealed, so no link or reload can without an audit."""
    request, view = await visit.services.reveals.reveal(visit.caller, visit.http.match_info["id"], CHANNEL)
    return await _request_page(visit, request, revealed=view)


@routes.get("/requests/{id}/live")
@page
async def live(visit: Visit) -> web.Response:
    """Tells an open page, by 200 in place of 204, that the request has moved on from the version that it has `seen`."""
    request = await _outline(visit)
    return web.Response(status=204 if visit.http.query.get("seen") == str(request.version) else 200)


@routes.get(r"/requests/{id}/revisions/{revision:[1-9][0-9]?}")
@page
async def kept(visit: Visit) -> web.Response:
    text = await kept_as_text(visit.services, await _outline(visit), int(visit.http.match_info["revision"]))
    return web.Response(body=text, content_type="text/plain", charset="utf-8")


@routes.get("/requests/{id}/workflow")
@page
async def workflow(visit: Visit) -> web.Response:
    services, request = visit.services, await _outline(visit)
    if request.workflow is None:
        raise NotFound("not_found", "This request is part of no workflow.")
    ids = await request_history.steps_around(services.database, request, WORKFLOW_REACH)
    place = ids.index(request.id)
    found = await services.requests.outlines(ids)
    return visit.render(
        "workflow.html",
        request=services.rights.short(request),
        steps=[services.rights.short(step) for step in found if may_see(visit, step)],
        earlier=place == WORKFLOW_REACH,
        later=len(ids) - place > WORKFLOW_REACH,
    )


async def _read(visit: Visit) -> Request:
    return _require_visible(visit, await visit.services.requests.get(visit.http.match_info["id"]))


async def _outline(visit: Visit) -> Request:
    found = await visit.services.requests.outlines([visit.http.match_info["id"]])
    return _require_visible(visit, next(iter(found), None))


def _require_visible(visit: Visit, request: Request | None) -> Request:
    if request is None or not may_see(visit, request):
        raise no_such_request()
    return request


async def _request_page(
    visit: Visit, request: Request, refusal: Refusal | None = None, *, revealed: RequestView | None = None
) -> web.Response:
    services, masked = visit.services, await visit.services.rights.masked(request)
    view = revealed or await with_kept_action(services, request, masked)
    # Only the records and grants of first-stage reviewers let anything through.
    if services.rights.config.route(request.route).first_stage_of(visit.reviewer) != 0:
        view = replace(view, teaches=(), offers=())
    return visit.render(
        "request.html",
        status=refusal.status if refusal else 200,
        refusal=refusal and str(refusal),
        faulty=getattr(refusal, "field", None),
        view=view,
        revealed=revealed is not None,
        version=request.version,
        is_erased=request.is_erased,
        card=await offload(size_of(view), drawn_card, view, visit.wall_clock),
        why_unanswerable=why_unanswerable(visit, request),
        grants={verb: grant_wording(view, verb) for verb in view.offers},
        editable={name: (text, fingerprint(text)) for name, text in editable_texts(masked).items()},
        draft=Draft.of(visit.form),
        reasons=REASONS,
        no_secrets=NO_SECRETS,
        findings=FINDINGS,
        filters=address(paging_of(visit), "").removeprefix(ROOT),
        timeline=await timeline(services, request.id),
        most_events=MOST_EVENTS,
    )
