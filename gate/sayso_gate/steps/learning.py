"""Where learning meets the lifecycle: what lets a request pass, and what a decision leaves behind."""

from msgspec.structs import replace

from sayso_gate.errors import Forbidden, Invalid
from sayso_gate.learning.classify import high_risk
from sayso_gate.learning.judge import Judge
from sayso_gate.learning.lesson import Lesson, lesson_of
from sayso_gate.learning.patterns import Unlearnable
from sayso_gate.lifecycle import born, readable_contents
from sayso_gate.policy.assess import Assessment, assess
from sayso_gate.privacy.masking import MASK
from sayso_gate.steps.context import Context
from sayso_storage.learning_records import DecisionRecord, Mark, MarkKind
from sayso_storage.marks import Marks
from sayso_storage.records import Change, Json, Request, Status, Verb

BY_LEARNING = ("learned",)

_MARK_OF = {Verb.REJECT: MarkKind.REJECTED, Verb.REPLAN: MarkKind.REJECTED, Verb.EDIT: MarkKind.EDITED}


def assess_again(context: Context, request: Request) -> Assessment:
    """By today's policy."""
    action = readable_contents(request).action
    return assess(context.config, request.requester, action, request.on_behalf_of, request.risk)


def lesson_in(context: Context, request: Request, assessment: Assessment) -> Lesson | None:
    return _lesson(context, request, assessment, readable_contents(request).action)


def _lesson(context: Context, request: Request, assessment: Assessment, action: Json) -> Lesson | None:
    try:
        return lesson_of(context.config, context.keys, request.requester, assessment, action)
    except Unlearnable:
        return None


def judge_of(context: Context, request: Request, lesson: Lesson, marks: Marks) -> Judge:
    voters = context.config.route(request.route).voters(0, request.on_behalf_of)
    # Two workflows could look alike once masked, and a grant must not cover both.
    workflow = None if MASK in (request.workflow or "") else request.workflow
    return Judge(lesson, marks, voters, workflow, context.keys, context.now)


def with_learning(context: Context, request: Request, judge: Judge) -> Request:
    """A new request: approved if it has been learned, and otherwise saying what an approval would teach."""
    grounds = judge.grounds()
    if grounds is None:
        return replace(request, teaches=judge.teaches(), offers=judge.offers())
    coverage = judge.lesson.coverage
    contents = replace(readable_contents(request), relied_on_paths=coverage.paths, relied_on_globs=coverage.globs)
    due_at = context.now + context.config.route(request.route).claim_within
    return born(request, Status.APPROVED, decided_by=BY_LEARNING, grounds=grounds, contents=contents, due_at=due_at)


def learn_from(
    context: Context, change: Change, request: Request, reviewer: str, verb: Verb, comment: str | None
) -> Change:
    """`change`, with the record of the decision on `request` and the marks that it leaves."""
    assessment = assess_again(context, request)
    lesson = lesson_in(context, request, assessment) if verb.approves else _at_its_plainest(context, request)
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
    marks: list[Mark] = []
    if verb.grants:
        marks += _grants(context, request, lesson, reviewer, verb)
    # Only a first revision's approval counts: that is once a request, and never for an edited action.
    if lesson and (not verb.approves or (request.revision == 1 and change.after.status is Status.APPROVED)):
        marks += lesson.marks(_MARK_OF.get(verb, MarkKind.APPROVED), reviewer, request.id, context.now)
    return replace(change, decision=decision, marks=tuple(marks))


def _at_its_plainest(context: Context, request: Request) -> Lesson | None:
    """A refusal must lock the pattern even if the action asked only for a rule, a declared risk or a doubt on disk."""
    requester = context.config.requesters.get(request.requester)
    route = requester.route if requester else request.route
    assessment = Assessment("ask", context.config.tool(request.brief.tool), route, ())
    return _lesson(context, request, assessment, readable_contents(request).action | {"preconditions": None})


def _grants(context: Context, request: Request, lesson: Lesson | None, reviewer: str, verb: Verb) -> list[Mark]:
    if lesson is None or verb not in request.offers:
        raise Invalid("not_offered", "This request can be approved, but not allowed for the future.")
    if context.config.route(request.route).first_stage_of(reviewer) != 0:
        raise Forbidden("not_first_stage", "Only a first-stage reviewer can allow this. Approve it instead.")
    workflow = request.workflow if verb is Verb.ALLOW_RUN else None
    return lesson.grants(context.keys, reviewer, request.id, context.now, workflow)
