"""What the trail says of the terms on which a request is asked. The export repeats them on the events that follow."""

from sayso.digest import salted_digest
from sayso_gate.model.json import Json
from sayso_gate.model.keys import Keys
from sayso_gate.model.lifecycle import Move
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.config import Config
from sayso_gate.rules.policy.routing import quorum_on

_NEW_REVISION = frozenset({"created", Move.EDIT, Move.REVISE})
_NEW_PEOPLE = frozenset({*_NEW_REVISION, Move.ESCALATE, "restaffed"})
# A reload can change who may answer with no event of the request's own, so each answer says it again.
_ANSWERS = frozenset({Move.VOTE, Move.APPROVE, Move.REJECT, Move.REPLAN, Move.ANSWER, Move.DECLINE})


def terms_of(config: Config, keys: Keys, request: Request, kind: str) -> Json:
    """Those that arise with an event of this kind."""
    is_pending = request.status is Status.PENDING
    terms: Json = {}
    if kind in _NEW_REVISION:
        terms = {
            "brief": request.brief,
            "keep": "full" if request.full else None,
            "action_digest": _digest_for_trail(keys, request),
            "reasons": request.reasons or None,
            "dangers": request.dangers or None,
            "limits": request.over_limits or None,
            "route": request.route,
            "expires_at": request.expires_at if is_pending else None,
        }
    if kind in _ANSWERS or (is_pending and kind in _NEW_PEOPLE):
        terms["stage"] = request.stage
        terms["could_answer"] = config.route(request.route).voters(request.stage, config.principals(request))
        terms["quorum"] = 1 if request.question else quorum_on(config, request, request.route)
        terms["approvers"] = request.decided_by if kind == Move.APPROVE else None
    return terms


def salt_of(keys: Keys, request: Request) -> str | None:
    """For a revision of which history conceals a part. It is derived, so it is the same on any replica at any time."""
    if not (request.brief.conceals and request.action_digest):
        return None
    return keys.lookup_hash("action salt", request.id, request.revision, request.action_digest)[:16].hex()


def _digest_for_trail(keys: Keys, request: Request) -> str | None:
    """With the rest of the action in view, its plain hash would let a concealed value be guessed offline."""
    if request.full and not request.full.masks_action:
        return request.action_digest
    salt = salt_of(keys, request)
    return salted_digest(request.action_digest, salt) if salt and request.action_digest else request.action_digest
