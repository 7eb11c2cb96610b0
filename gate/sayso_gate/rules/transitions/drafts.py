"""What policy, limits and the past make of a new request before it is stored, whether alone or in a batch."""

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.model.change import Change
from sayso_gate.model.charge import Charge
from sayso_gate.model.learning import Entries, PatternEntry
from sayso_gate.model.lifecycle import readable_contents
from sayso_gate.model.request import OPEN, Request, Status
from sayso_gate.rules.learning.matching import PatternMatch
from sayso_gate.rules.policy.limits import charges_of
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.create import (
    Asked,
    assess_asked,
    draft,
    draft_held_back,
    draft_question,
    repeat_rejection,
)
from sayso_gate.rules.transitions.learning import judge_of, patterns_in, relying_on, with_learning
from sayso_gate.rules.transitions.limits import exceeded


class Draft(Struct, frozen=True):
    request: Request  # as policy and limits would have it
    charges: tuple[Charge, ...]
    matched: PatternMatch | None = None  # its patterns, if learning may spare people the question
    rerouted: Request | None = None  # what people get instead, if it may reach a path whose rule has another route


def is_open_call(request: Request) -> bool:
    return request.status in OPEN and readable_contents(request).destination is not None


def guarded_if_call(context: Context, judged: Draft, creation: Change) -> Change:
    """A call that was judged as if no history were lost may be stored only if that still holds at its commit."""
    if context.totals.held or not is_open_call(judged.request):
        return creation
    return creation.guarded(unrewound=True, unheld=True)


def with_call_key(request: Request, key_hash: bytes | None) -> Request:
    """So that the service can tell a repeat of a call, even if the gate has lost its record of the first."""
    is_call = request.contents and request.contents.destination
    return replace(request, call_key=key_hash.hex()) if key_hash and is_call else request


def drafted(context: Context, asked: Asked) -> Draft:
    if asked.is_question:
        return Draft(draft_question(context, asked), ())
    assessment = assess_asked(context, asked)
    charges = charges_asked(context, asked)
    request = draft(context, asked, assessment)
    over, may_repeat = exceeded(context, charges), context.totals.held and is_open_call(request)
    if over or may_repeat:
        return Draft(draft_held_back(context, asked, over, may_repeat=may_repeat), charges)
    if request.status is not Status.PENDING:
        return Draft(request, charges)
    unchecked = assess_asked(context, asked, for_people=True) if assessment.may_reach_ruled else assessment
    rerouted = draft(context, asked, unchecked) if unchecked.route != assessment.route else None
    return Draft(request, charges, patterns_in(context, request, assessment), rerouted)


def charges_asked(context: Context, asked: Asked) -> tuple[Charge, ...]:
    return charges_of(context.config, asked.caller.name, asked.contents.action, asked.on_behalf_of, asked.risk)


def considered(context: Context, asked: Asked, judged: Draft, rejection: Request | None, entries: Entries) -> Request:
    """Spare people a question that they have answered: by a `rejection` of the same action, or by what they taught."""
    if judged.request.status is not Status.PENDING:
        return judged.request
    if rejection:
        return repeat_rejection(judged.request, rejection)
    return _after_learning(context, asked, judged, entries)


def grants_used(
    context: Context, judged: Draft, request: Request, entries: Entries
) -> list[tuple[PatternEntry, PatternEntry]]:
    """Each standing grant on which the considered `request` has passed, with its renewal."""
    if not (judged.matched and request.grounds):
        return []
    return judge_of(context, request, judged.matched, entries).renewals()


def _after_learning(context: Context, asked: Asked, pending: Draft, entries: Entries) -> Request:
    """Approved if it has been learned, and otherwise on the route of those who must answer it."""
    request, matched, rerouted = pending.request, pending.matched, pending.rerouted
    if matched:
        request = with_learning(context, request, matched, entries, checks_disk=asked.checks_disk)
    if not rerouted or request.status is not Status.PENDING:
        return request
    # One that can be learned stays with those who can teach it, if the requester will check before it claims.
    if matched and not matched.gap and asked.checks_disk:
        return replace(request, contents=relying_on(request, matched.coverage, checks_disk=True))
    return rerouted
