"""What a requester does after asking: claim, and report.

A claim wins only if:

1. The request is approved; `claim_within` is compared by the commit, as is the version, which makes it single-use.
2. It names the approved revision.
3. It names the approved action's digest, preconditions and all.
4. Today's policy still accepts this action, its destination and its approvers; or, if it was learned, it still is.
5. It fits the limits that bind it. The commit compares the totals, and charges them.

Failing 3, 4 or 5 voids the approval. Any other refusal changes nothing.
"""

import hmac
from collections.abc import Mapping
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.model.change import Change
from sayso_gate.model.charge import Charge
from sayso_gate.model.errors import Conflict
from sayso_gate.model.learning import Entries
from sayso_gate.model.lifecycle import Move, advance, require
from sayso_gate.model.request import Automatic, Request, Status
from sayso_gate.rules.calls import keeps_destination
from sayso_gate.rules.masking.history import kept_note
from sayso_gate.rules.policy.routing import quorum_on, route_now
from sayso_gate.rules.transitions.context import Context, record
from sayso_gate.rules.transitions.failures import failure_jobs
from sayso_gate.rules.transitions.learning import assess_again, is_still_learned
from sayso_gate.rules.transitions.limits import OVER_LIMIT, binding, charges_today, exceeded, spending

REPEAT_WINDOW = timedelta(seconds=60)


class Claim(Struct, frozen=True, kw_only=True):
    revision: int
    action_digest: str
    claim_key: str


def claim(
    context: Context, request: Request, attempt: Claim, entries: Entries, charges: tuple[Charge, ...] | None = None
) -> Change | None:
    """Spend the approval, or void it. None: this very attempt has already won. Pass today's `charges` if known."""
    require_own_action(request)
    claim_hash = _hash_of(context, attempt)
    if _may_repeat(request) and hmac.compare_digest(request.claim_hash or b"", claim_hash):
        return None
    require(request, Move.CLAIM)
    if attempt.revision != request.revision:
        raise Conflict("wrong_revision", f"The approval is for revision {request.revision}.")
    if attempt.action_digest != request.action_digest:
        return _void(context, request, "action_changed")
    facts = {"released": request.release or None}
    return spend(
        context, request, entries, charges, facts=facts, claim_hash=claim_hash, due_at=context.now + REPEAT_WINDOW
    )


def spend(
    context: Context,
    request: Request,
    entries: Entries,
    charges: tuple[Charge, ...] | None = None,
    *,
    facts: Mapping[str, object],
    **fields: object,
) -> Change:
    """Claim an approved request with these `fields`, unless today's policy or limits void it."""
    if cause := policy_objects(context, request, entries):
        return _void(context, request, cause)
    if charges is None:
        charges = charges_today(context.config, request)
    if over := exceeded(context, binding(request, charges)):
        return _void(context, request, OVER_LIMIT, limits=[charge.limit for charge in over])
    after = advance(request, Move.CLAIM, **fields)
    return spending(
        context, record(context, request, after, Move.CLAIM, decided_by=request.decided_by, **facts), charges
    )


def _void(context: Context, request: Request, cause: str, **facts: object) -> Change:
    return record(context, request, advance(request, Move.VOID, reason=cause), Move.VOID, **facts)


def require_own_action(request: Request) -> None:
    """A requester can neither take over a call that is the gate's to make, nor say how it went."""
    if request.execution or (request.contents and request.contents.destination):
        raise Conflict("execute_only", "The gate makes this tool's call and records its outcome. Use `execute`.")


def claim_at_birth(
    context: Context, creation: Change, claim_key: str, entries: Entries, charges: tuple[Charge, ...]
) -> Change:
    """The creation of an approved request and its claim, as one change. The row is new, so it is at version 1."""
    spent = claim(context, creation.after, _as_asked(creation.after, claim_key), entries, charges)
    assert spent is not None  # nothing has won before
    return creation.followed_by(spent)


def won_at_birth(context: Context, request: Request, claim_key: str) -> bool:
    """Whether this key claimed the request as it was made, and may still be told so."""
    return (
        request.version == 1
        and request.due_at is not None
        and context.now < request.due_at
        and hmac.compare_digest(request.claim_hash or b"", _hash_of(context, _as_asked(request, claim_key)))
    )


def report(context: Context, request: Request, ok: bool, note: str | None) -> Change:
    require_own_action(request)
    move = Move.SUCCEED if ok else Move.FAIL
    sensitivities = context.config.tool(request.brief.tool).sensitivity, request.risk and request.risk.sensitivity
    kept = (
        kept_note(note, context.masker, request.contents) if note and "high" not in sensitivities else None
    )  # a note may quote the values
    change = record(context, request, advance(request, move, failure=None if ok else kept), move, note=kept)
    # A coding agent's commands fail all day, and it deals with that by itself.
    return change if ok or request.agent else replace(change, jobs=change.jobs + failure_jobs(context, request))


def _as_asked(request: Request, claim_key: str) -> Claim:
    return Claim(revision=1, action_digest=request.action_digest or "", claim_key=claim_key)


def _hash_of(context: Context, attempt: Claim) -> bytes:
    return context.keys.lookup_hash("claim", attempt.claim_key, attempt.revision, attempt.action_digest)


def _may_repeat(request: Request) -> bool:
    return request.status is Status.CLAIMED and request.due_at is not None


def policy_objects(context: Context, request: Request, entries: Entries) -> str | None:
    config, assessment = context.config, assess_again(context, request)
    if assessment.verdict == "deny" or set(assessment.tool.release) != set(request.release):
        return "policy_changed"
    if request.contents and not keeps_destination(config, request.contents):
        return "policy_changed"
    automatic = request.automatic
    if automatic is Automatic.POLICY:
        return None if assessment.verdict == "allow" else "policy_changed"
    if automatic is Automatic.LEARNING:
        if not config.can_exclude(config.route(request.route), request.requester, request.on_behalf_of):
            return "policy_changed"
        return None if is_still_learned(context, request, assessment, entries) else "no_longer_learned"
    name = route_now(config, request, assessment)
    route = config.route(name)
    voters = route.voters(len(route.stages), config.principals(request))
    approvals = sum(map(voters.__contains__, request.decided_by))
    can_exclude = config.can_exclude(route, request.requester, request.on_behalf_of)
    if approvals < quorum_on(config, request, name) or not can_exclude:
        lost_a_right = name == request.route and approvals < len(request.decided_by)
        return "approvers_changed" if lost_a_right else "policy_changed"
    return None
