"""A new request, which policy lets through, denies, or puts to people."""

import secrets
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.model.batch import item_id
from sayso_gate.model.change import Change, Guards
from sayso_gate.model.charge import Charge
from sayso_gate.model.errors import Invalid
from sayso_gate.model.lifecycle import born
from sayso_gate.model.question import ASK_HUMAN, NO_ACTION
from sayso_gate.model.request import Agent, Automatic, Brief, Contents, Request, Risk, Status
from sayso_gate.rules import questions
from sayso_gate.rules.config import Caller
from sayso_gate.rules.learning.classify import reach_of_read
from sayso_gate.rules.masking.contents import hides_anything
from sayso_gate.rules.params import require_fit
from sayso_gate.rules.policy.assess import Assessment, assess_new
from sayso_gate.rules.policy.routing import obstacle_on
from sayso_gate.rules.transitions.callbacks import callback_jobs, require_allowed
from sayso_gate.rules.transitions.context import Context, record
from sayso_gate.rules.transitions.learning import relying_on
from sayso_gate.rules.transitions.limits import OVER_LIMIT, limited
from sayso_gate.rules.transitions.revise import describe, put_to_people, signed
from sayso_gate.rules.transitions.waiters import first_waiter

REJECTION_MEMORY = timedelta(minutes=10)
_NO_RISK = Risk()
_MAY_REPEAT = "The database went back in time, so this call may have been made already. Check with the service"


class Asked(Struct, frozen=True, kw_only=True):
    """What a requester sent."""

    caller: Caller
    contents: Contents
    is_question: bool = False
    workflow: str | None = None
    agent: Agent | None = None
    on_behalf_of: str | None = None
    risk: Risk | None = None
    rejoin: bool = False
    subagent: str | None = None
    prompt_may_follow: bool = False
    expires_in: float | None = None
    claim_key: str | None = None
    waiter: str | None = None
    runner: str | None = None  # who the requester expects to run it: "requester" or "gate"
    checks_disk: bool = False  # the requester will make a learned approval's `disk_checks`
    batch: str | None = None
    position: int = 0  # in that batch
    traceparent: str | None = None


def new_id(now: datetime) -> str:
    return f"{int(now.timestamp() * 1e6):013x}{secrets.randbits(28):07x}"


def assess_asked(context: Context, asked: Asked, *, for_people: bool = False) -> Assessment:
    _require_rights(context, asked)
    action = asked.contents.action
    require_fit(context.config.tool(action.tool).params, action.args)
    return assess_new(context.config, asked.caller.name, action, asked.on_behalf_of, asked.risk, for_people=for_people)


def _require_rights(context: Context, asked: Asked) -> None:
    context.config.require(asked.caller)
    if asked.contents.callback_url is not None:
        require_allowed(context.config, asked.caller.name, asked.contents.callback_url)


def _pending(context: Context, asked: Asked, route: str, **fields: Any) -> Request:
    is_labelled = asked.workflow or asked.agent
    about = asked.contents if is_labelled and hides_anything(fields["contents"], context.masker) else None
    request = Request(
        id=item_id(asked.batch, asked.position) if asked.batch else new_id(context.now),
        batch=asked.batch,
        position=asked.position,
        requester=asked.caller.name,
        status=Status.PENDING,
        digest="",
        workflow=asked.workflow and context.masker.text(asked.workflow, about),
        agent=asked.agent and asked.agent.masked(lambda name: context.masker.text(name, about)),
        on_behalf_of=asked.on_behalf_of and context.masker.text(asked.on_behalf_of),
        address_of=context.config.reviewers_at(asked.on_behalf_of),
        risk=asked.risk,
        traceparent=asked.traceparent,
        prompt_may_follow=asked.prompt_may_follow,
        route=route,
        created_at=context.now,
        expires_in=asked.expires_in,
        expires_at=context.now + context.config.route(route).time_allowed(0, asked.expires_in),
        **fields,
    )
    return signed(context, request)


def draft_question(context: Context, asked: Asked) -> Request:
    """It goes to people on its requester's route. Policy, limits and learning judge actions, and it is none."""
    _require_rights(context, asked)
    question, digest = questions.masked(asked.contents, context.masker), asked.contents.action.digest()
    identity = context.keys.lookup_hash("question", digest)
    return _pending(
        context,
        asked,
        context.config.requesters[asked.caller.name].route,
        question=question,
        contents=asked.contents,
        brief=Brief(tool=ASK_HUMAN, args=questions.listed(question), conceals=True),
        action_digest=digest,
        action_hash=NO_ACTION,
        first_action_hash=identity,
        first_call_hash=identity,  # nothing of a question may drift
    )


def draft(context: Context, asked: Asked, assessment: Assessment) -> Request:
    """The request as policy would have it. It is `pending` if people must be asked, though none has been yet."""
    route = context.config.route(assessment.route)
    described = describe(context, asked.contents, assessment)
    _require_runner(asked.runner, described["contents"])
    request = _pending(
        context,
        asked,
        assessment.route,
        quorum=route.quorum,
        first_action_hash=described["action_hash"],
        first_call_hash=context.keys.lookup_hash("call", asked.contents.action.call_digest(described["action_digest"])),
        **described,
    )
    if assessment.verdict == "allow":
        if assessment.rule is None:  # a low-risk read, as far as the text of its paths shows
            reach = reach_of_read(assessment, asked.contents.action)
            request = replace(request, contents=relying_on(request, reach, checks_disk=asked.checks_disk))
        return born(
            request, Status.APPROVED, decided_by=(Automatic.POLICY.value,), due_at=context.now + route.claim_within
        )
    if assessment.verdict == "deny":
        return born(
            request,
            Status.DENIED,
            decided_by=(Automatic.POLICY.value,),
            reason=assessment.cause,
            comment=request.reasons[0],
        )
    return request


def _require_runner(expected: str | None, contents: Contents) -> None:
    """Nobody is asked for an approval that the requester could not use."""
    tool = contents.action.tool
    match expected:
        case "requester" if contents.destination:
            cause = f"The gate makes the calls of {tool} itself. Use `gate.call` in Python, or `sayso call` in a shell."
        case "gate" if not contents.destination:
            cause = (
                f"The gate has no `call` for a tool named {tool}. Check the name. "
                "To run the action yourself, use `gate.guard` in Python, or `sayso run` in a shell."
            )
        case "requester" | "gate" | None:
            return
        case _:
            cause = "Sayso-Runner must be `requester` or `gate`."
    raise Invalid("wrong_runner", cause)


def draft_held_back(context: Context, asked: Asked, over: list[Charge], *, may_repeat: bool) -> Request:
    """As `draft`, for an action that exceeds these limits or may repeat a lost call. It is denied, or put to people."""
    assessment = limited(context.config, assess_asked(context, asked, for_people=True), over, held=context.totals.held)
    if may_repeat and assessment.verdict == "allow":
        assessment = replace(assessment, verdict="ask", rule=None, reasons=(_MAY_REPEAT,))
    elif may_repeat and assessment.verdict == "ask":
        assessment = replace(assessment, reasons=(*assessment.reasons, _MAY_REPEAT))
    request = draft(context, asked, assessment)
    if request.status is Status.PENDING and (obstacle := obstacle_on(context.config, request, request.route)):
        why, cause = f"{assessment.reasons[0]}. {obstacle}", OVER_LIMIT if over else "unknown_on_behalf_of"
        return draft(context, asked, replace(assessment, verdict="deny", reasons=(why,), cause=cause))
    return request


def repeat_rejection(request: Request, earlier: Request) -> Request:
    """An agent that repeats what was just rejected gets the same answer, and nobody is asked again."""
    return born(request, Status.REJECTED, reason="repeated", decided_by=earlier.decided_by, comment=earlier.comment)


def create(context: Context, asked: Asked, request: Request) -> Change:
    request = first_waiter(context, request, asked.waiter)
    if request.status is Status.PENDING:
        request = put_to_people(context, request, up_to_stage=0)
    change = record(
        context,
        None,
        request,
        "created",
        on_behalf_of=request.on_behalf_of,
        address_of=request.address_of or None,
        decided_by=request.decided_by or None,
        grounds=request.grounds or None,
        is_question=asked.is_question or None,
        risk=request.risk or _NO_RISK,  # even if empty, which tells it from an event that recorded none
    )
    # A request that is settled at birth may have lost its contents already, so its callback is made from what was sent.
    jobs = change.jobs + callback_jobs(context.keys, context.now, request, asked.contents)
    guards = Guards(context.epoch, context.config.requesters[request.requester].max_open)
    return replace(change, jobs=jobs, guards=guards)
