"""Turns a request's form into a decision."""

from sayso_bot.channels.cards.values import shown_name
from sayso_bot.inbox.drafts import Draft, editable_texts
from sayso_bot.inbox.page import Visit
from sayso_gate.features.people.sign_in import CHANNEL
from sayso_gate.model.errors import Conflict, Invalid, Malformed, Refusal
from sayso_gate.model.json import Json
from sayso_gate.model.request import Request, Verb
from sayso_gate.model.view import RequestView
from sayso_gate.rules.edits import read_typed
from sayso_gate.rules.transitions.decide import Decision, require_answerable, require_entitled

REASONS = ("Too risky", "Not needed", "Wrong target", "Not now")  # each rejects in one tap


async def answer(visit: Visit, request_id: str) -> tuple[Verb, Request]:
    """The verb that took effect, and the request after it."""
    draft, reason = Draft.of(visit.form), visit.form.get("reason")
    try:
        verb, digest = Verb.REJECT if reason else Verb(visit.form["verb"]), visit.form["digest"]
    except (KeyError, ValueError):
        raise Malformed("bad_form", "The form must carry a verb, and the digest of what was shown.") from None
    comment = ". ".join(filter(None, (reason, draft.comment.strip())))
    if verb is Verb.EDIT and (edited := await _already_edited(visit, request_id, digest, draft)):
        return verb, edited
    try:
        args = await _checked_args(visit, request_id, verb, digest, draft)
        decision = Decision(
            reviewer=visit.reviewer, verb=verb, digest=digest, channel=CHANNEL, comment=comment, args=args
        )
        return verb, await visit.services.decisions.decide(request_id, decision)
    except Conflict:
        # The first of two taps may have landed only just now.
        if verb is Verb.EDIT and (edited := await _already_edited(visit, request_id, digest, draft)):
            return verb, edited
        raise


async def _checked_args(visit: Visit, request_id: str, verb: Verb, digest: str, draft: Draft) -> Json | None:
    """Only an edit has any. An approval is refused beside a typed value, since it would pass the old one."""
    lacks_feedback = verb is Verb.REPLAN and not draft.comment.strip()
    if not (verb is Verb.EDIT or lacks_feedback or (verb.approves and draft.edits)):
        return None
    services, request = visit.services, await visit.services.requests.load(request_id)
    try:
        # First, since a complaint about a value would tell something of the request.
        require_entitled(services.rights.context(), request, visit.reviewer)
        require_answerable(request, digest)
        if lacks_feedback:
            raise Invalid("no_feedback", "Nothing was sent back. First write what the requester should do instead.")
        view = await services.rights.masked(request)
        if verb is Verb.EDIT:
            return _read_edits(view, draft)
        if unsaved := _typed_over(view, draft):
            raise Invalid(
                "unsaved_edit",
                f"Nothing was approved: you changed {', '.join(map(shown_name, unsaved))}, but did not press Edit. "
                "Press Edit to use what you typed, or undo your changes.",
            )
        return None
    except Refusal as refusal:
        await services.refusals.record(request.id, refusal, reviewer=visit.reviewer, verb=verb, channel=CHANNEL)
        raise


def _typed_over(view: RequestView, draft: Draft) -> dict[str, str]:
    offered = editable_texts(view)
    return {name: text for name, text in draft.edits.items() if text != offered.get(name)}


def _read_edits(view: RequestView, draft: Draft) -> Json:
    return read_typed(_typed_over(view, draft), view.action["args"] if view.action else {})


async def _already_edited(visit: Visit, request_id: str, digest: str, draft: Draft) -> Request | None:
    """The request, if this very edit made its current revision, as when Edit is tapped twice."""
    request = await visit.services.requests.load(request_id)
    if request.edited_by != visit.reviewer or request.digest == digest or not draft.edits:
        return None
    view = await visit.services.rights.masked(request)
    if view.action is None or draft.comment.strip() not in ("", view.comment):
        return None
    try:
        return request if view.action["args"] | _read_edits(view, draft) == view.action["args"] else None
    except Invalid:
        return None
