"""Where learning meets the lifecycle: what lets a request pass, and what a decision leaves behind.

A learned approval is only as good as the entries behind it, so its claim judges them again, and voids it if they no
longer suffice. The entries that a decision leaves land in the commit of that decision. An approval counts only for a
request's first revision, while a refusal counts for any.
"""

from msgspec.structs import replace

from sayso_gate.model.action import Action
from sayso_gate.model.change import Change
from sayso_gate.model.errors import Conflict, Forbidden, Invalid
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import DecisionRecord, Entries, EntryKind, PatternEntry
from sayso_gate.model.lifecycle import Move, advance, born, readable_contents
from sayso_gate.model.mask import MASK
from sayso_gate.model.request import Automatic, Contents, Request, Status, Verb
from sayso_gate.rules.config import Config
from sayso_gate.rules.learning.classify import high_risk
from sayso_gate.rules.learning.grants import Granting
from sayso_gate.rules.learning.judge import Judge
from sayso_gate.rules.learning.matching import PatternMatch, match_patterns
from sayso_gate.rules.learning.patterns import Coverage, Unlearnable
from sayso_gate.rules.policy.assess import Assessment, assess, declared_tool
from sayso_gate.rules.transitions.context import Context, record
from sayso_gate.rules.transitions.limits import charges_today, exceeded, if_they_fit

_ENTRY_FOR = {
    Verb.REJECT: EntryKind.REJECTED,
    Verb.REPLAN: EntryKind.REJECTED,
    Verb.REVOKE: EntryKind.REJECTED,
    Verb.EDIT: EntryKind.EDITED,
}


def assess_again(context: Context, request: Request) -> Assessment:
    """By today's policy."""
    action = readable_contents(request).action
    return assess(context.config, request.requester, action, request.on_behalf_of, request.risk)


def patterns_in(context: Context, request: Request, assessment: Assessment) -> PatternMatch | None:
    return readable_contents(request).action.once(
        _patterns, context.config, context.keys, request.requester, assessment
    )


def patterns_today(context: Context, request: Request) -> PatternMatch | None:
    return patterns_in(context, request, assess_again(context, request))


def require_grant_counts(context: Context, request: Request, reviewer: str, verb: Verb, entries: Entries) -> None:
    """A grant that "Keep asking" would hold back must not be confirmed."""
    matched = patterns_today(context, request)
    if matched is None:
        return
    judge = judge_of(context, request, matched, entries)
    if not judge.listens_to(reviewer) or (verb is Verb.TRUST_PROJECT and not judge.heeds_trust_of(reviewer)):
        raise Conflict(
            "set_to_ask",
            "This is set to keep asking, so allowing it would let nothing pass. Approve it instead.",
        )


def _patterns(
    action: Action, config: Config, keys: Keys, requester: str, assessment: Assessment
) -> PatternMatch | None:
    try:
        return match_patterns(config, keys, requester, assessment, action)
    except Unlearnable:
        return None


def judge_of(context: Context, request: Request, matched: PatternMatch, entries: Entries) -> Judge:
    voters = context.config.route(request.route).voters(0, context.config.principals(request))
    # Two workflows could look alike once masked, and a grant must not cover both.
    workflow = None if MASK in (request.workflow or "") else request.workflow
    return Judge(matched, entries, voters, workflow, context.keys, context.now)


def with_learning(
    context: Context, request: Request, matched: PatternMatch, entries: Entries, *, checks_disk: bool
) -> Request:
    """A new request: approved if it has been learned, and otherwise saying what an approval would teach."""
    judge = judge_of(context, request, matched if checks_disk else matched.unchecked(), entries)
    justifications = judge.justifications()
    if justifications is None:
        return _offering(context, replace(request, teaches=judge.teaches()), judge, checks_disk=checks_disk)
    contents = relying_on(request, judge.matched.coverage, checks_disk=checks_disk)
    due_at = context.now + context.config.route(request.route).claim_within
    return born(
        request,
        Status.APPROVED,
        decided_by=(Automatic.LEARNING.value,),
        grounds=justifications,
        contents=contents,
        due_at=due_at,
    )


def _offering(context: Context, request: Request, judge: Judge, *, checks_disk: bool) -> Request:
    offers = judge.offers()
    always = judge.always() if Verb.ALLOW_ALWAYS in offers else None
    words = (word for command in always.commands for word in (command.name, *command.flags)) if always else ()
    if any(context.masker.text(word, request.contents) != word for word in words):  # a grant would keep the secret
        offers, always = tuple(verb for verb in offers if verb is not Verb.ALLOW_ALWAYS), None
    return replace(request, offers=offers, always=always, checks_disk=checks_disk and bool(offers))


def settle(context: Context, request: Request, entries: Entries) -> Change | None:
    """Approve a waiting request that a grant now covers, just as it would be approved if it were new."""
    if request.status is not Status.PENDING or not request.offers or request.votes or request.contents is None:
        return None
    assessment = assess_again(context, request)
    matched = patterns_in(context, request, assessment) if assessment.route == request.route else None
    if matched is None:
        return None
    judge = judge_of(context, request, matched if request.checks_disk else matched.unchecked(), entries)
    justifications = judge.justifications()
    if not (justifications and any(justification.grant for justification in justifications)):
        return None
    charges = charges_today(context.config, request)
    if exceeded(context, charges):
        return None
    after = advance(
        request,
        Move.APPROVE,
        decided_by=(Automatic.LEARNING.value,),
        grounds=justifications,
        contents=relying_on(request, judge.matched.coverage, checks_disk=request.checks_disk),
        due_at=context.now + context.config.route(request.route).claim_within,
        reason=None,
    )
    settled = record(context, request, after, Move.APPROVE, decided_by=after.decided_by, grounds=justifications)
    return if_they_fit(context, settled, charges)


def require_disk_checked(request: Request) -> None:
    """A claim that waits was made before a grant settled the request, and so without a look at the paths it lists."""
    contents = request.contents
    is_settled = request.status is Status.APPROVED and request.automatic is Automatic.LEARNING and request.offers
    if is_settled and contents and (contents.relied_on_paths or contents.relied_on_globs):
        raise Conflict(
            "check_paths", "A grant approved this request. Read it, check its paths on disk, and claim without waiting."
        )


def relying_on(request: Request, coverage: Coverage, *, checks_disk: bool) -> Contents:
    """Its contents, with what the requester must check on its disk before it uses the approval."""
    return replace(
        readable_contents(request),
        relied_on_paths=coverage.paths,
        relied_on_globs=coverage.globs,
        disk_checks=coverage.checks if checks_disk else None,
    )


def is_still_learned(context: Context, request: Request, assessment: Assessment, entries: Entries) -> bool:
    """A path rule that is newer than the approval is not among the checks that the requester was given."""
    matched = patterns_in(context, request, assessment) if assessment.route == request.route else None
    if matched is None:
        return False
    given = readable_contents(request).disk_checks
    if given is None:
        matched = matched.unchecked()
    elif not set(matched.coverage.checks.ruled) <= set(given.ruled):
        return False
    return judge_of(context, request, matched, entries).justifications() is not None


def learn_from(
    context: Context, change: Change, request: Request, reviewer: str, verb: Verb, comment: str | None
) -> Change:
    """`change`, with the record of the decision on `request` and the entries that it leaves."""
    assessment = assess_again(context, request)
    matched = patterns_in(context, request, assessment) if verb.approves else _at_its_plainest(context, request)
    decision = DecisionRecord(
        at=context.now,
        request_id=request.id,
        reviewer=reviewer,
        requester=request.requester,
        workflow=request.workflow,
        tool=request.brief.tool,
        verb=verb.value,
        comment=comment,
        seconds=(context.now - (request.revised_at or request.created_at)).total_seconds(),
        high_risk=high_risk(context.config, assessment) is not None,
    )
    entries: list[PatternEntry] = []
    if verb.grants:
        entries += _grants(context, request, matched, reviewer, verb)
    # Only a first revision's approval counts: that is once a request, and never for an edited action.
    if matched and (not verb.approves or (request.revision == 1 and change.after.status is Status.APPROVED)):
        entries += matched.entries(_ENTRY_FOR.get(verb, EntryKind.APPROVED), reviewer, request.id, context.now)
    if verb is Verb.REVOKE:
        taught = filter(None, (matched, patterns_in(context, request, assessment)))
        change = replace(change, unlearns=tuple({key for patterns in taught for key in patterns.keys}))
    return replace(change, decision=decision, entries=tuple(entries))


def _at_its_plainest(context: Context, request: Request) -> PatternMatch | None:
    """A refusal must lock the pattern even if only a rule, a declared risk or a check on disk made it ask."""
    requester = context.config.requesters.get(request.requester)
    route = requester.route if requester else request.route
    tool = declared_tool(context.config, request.requester, request.brief.tool, request.risk)
    action = replace(readable_contents(request).action, sent_preconditions=None)
    return _patterns(action, context.config, context.keys, request.requester, Assessment("ask", tool, route, ()))


def _grants(
    context: Context, request: Request, matched: PatternMatch | None, reviewer: str, verb: Verb
) -> list[PatternEntry]:
    if matched is None or verb not in request.offers:
        raise Invalid("not_offered", "This request can be approved, but not allowed for the future.")
    if context.config.route(request.route).first_stage_of(reviewer) != 0:
        raise Forbidden("not_first_stage", "Only a first-stage reviewer can allow this. Approve it instead.")
    granting = Granting(matched, context.keys, reviewer, request.id, context.now)
    if grants := granting.entries(verb, request.workflow, request.always):
        return grants
    raise Invalid("not_offered", "The policy has changed, so this can be approved, but not allowed for the future.")
