"""Turns a submitted form into a decision."""

import re

from sayso_bot.inbox.page import Visit
from sayso_gate.features.people.sign_in import CHANNEL
from sayso_gate.model.errors import Malformed, Refusal
from sayso_gate.model.json import Json
from sayso_gate.model.request import Request, Status, Verb
from sayso_gate.model.view import RequestView
from sayso_gate.rules.edits import as_typed, read_typed
from sayso_gate.rules.transitions.decide import Decision, require_answerable, require_entitled

EDIT_FIELD = "arg:"  # followed by the argument's name


async def answer(visit: Visit, request_id: str) -> tuple[Verb, Request]:
    """The verb that took effect, and the request after it."""
    try:
        verb, digest = Verb(visit.form["verb"]), visit.form["digest"]
    except (KeyError, ValueError):
        raise Malformed("bad_form", "The form must carry a verb, and the digest of what was shown.") from None
    before = await visit.services.requests.load(request_id)
    decision = Decision(
        reviewer=visit.reviewer,
        verb=verb,
        digest=digest,
        channel=CHANNEL,
        comment=visit.form.get("comment"),
        args=await _edits(visit, before, digest) if verb is Verb.EDIT else None,
    )
    decided = await visit.services.decisions.decide(request_id, decision)
    # After the reviewer's own approval, a grant is a harmless repeat that grants nothing.
    return Verb.APPROVE if verb.grants and before.status is not Status.PENDING else verb, decided


def editable_texts(view: RequestView) -> dict[str, str]:
    """Each editable argument as a browser would send it back untouched: a text field keeps neither CR nor NUL."""
    args = view.action["args"] if view.action else {}
    return {
        name: re.sub(r"\r\n?", "\n", as_typed(args[name])).replace("\0", "\ufffd")
        for name in view.editable
        if name in args
    }


async def _edits(visit: Visit, request: Request, digest: str) -> Json:
    services, view = visit.services, await visit.services.rights.masked(request)
    offered = editable_texts(view)
    typed = {name.removeprefix(EDIT_FIELD): text for name, text in visit.form.items() if name.startswith(EDIT_FIELD)}
    changed = {name: text for name, text in typed.items() if text != offered.get(name)}
    try:
        # First, since a complaint about a value would tell something of the request.
        require_entitled(services.rights.context(), request, visit.reviewer)
        require_answerable(request, digest)
        return read_typed(changed, view.action["args"] if view.action else {})
    except Refusal as refusal:
        await services.refusals.record(request.id, refusal, reviewer=visit.reviewer, verb=Verb.EDIT, channel=CHANNEL)
        raise
