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
    try:
        args = await _changed_args(visit, request_id, verb, digest, draft)
        decision = Decision(
            reviewer=visit.reviewer, verb=verb, digest=digest, channel=CHANNEL, comment=comment, args=args
        )
        return verb, await visit.services.decisions.decide(request_id, decision)
    except Conflict:
        request = await visit.services.requests.load(request_id)
        if verb is Verb.EDIT and _is_edited_so(await visit.services.rights.masked(request), visit.reviewer, draft):
            return verb, request
        raise


async def _changed_args(visit: Visit, request_id: str, verb: Verb, digest: str, draft: Draft) -> Json | None:
    """Only an edit has any. An approval is refused beside a typed value, since it would pass the old one."""
    if verb is not Verb.EDIT and not (verb.approves and draft.edits):
        return None
    services, request = visit.services, await visit.services.requests.load(request_id)
    try:
        # First, since a complaint about a value would tell something of the request.
        require_entitled(services.rights.context(), request, visit.reviewer)
        require_answerable(request, digest)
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


def _is_edited_so(view: RequestView, reviewer: str, draft: Draft) -> bool:
    """Whether this very edit made the current revision, as when Edit is tapped twice."""
    if view.edited_by != reviewer or view.action is None or not draft.edits:
        return False
    try:
        edits = _read_edits(view, draft)
    except Invalid:
        return False
    args = view.action["args"]
    return draft.comment.strip() in ("", view.comment) and args | edits == args
