"""What a step may consult, and how its result is put together."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.model.change import KEPT, Change, Event, Guards, Job
from sayso_gate.model.charge import NO_TOTALS, Totals
from sayso_gate.model.keys import Keys
from sayso_gate.model.lifecycle import Move
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.config import Config
from sayso_gate.rules.masking.masker import Masker
from sayso_gate.rules.staffing import why_passed_over
from sayso_gate.rules.transitions.callbacks import callback_jobs
from sayso_gate.rules.transitions.terms import terms_of

CARD_JOB = "card"


class Context(Struct, frozen=True):
    config: Config
    keys: Keys
    masker: Masker
    now: datetime
    epoch: bytes | None = None  # the fingerprint of `config`; none in an operator's command, which opens no epoch
    totals: Totals = NO_TOTALS
    policy: str | None = None  # what the trail calls `config`; none in a trial, which records nothing


Step = Callable[[Context, Request], Change | None]  # a pure transition, which gives None if nothing is to change


def record(context: Context, before: Request | None, after: Request, kind: str, **facts: object) -> Change:
    """A change with its audit event, a job for each card that it affects, and the callback if it ends the wait."""
    if after.batch and before and before.status is not after.status:
        after = replace(after, moved_at=context.now)
    jobs = _card_jobs(before, after) if after.cards else ()
    if before and before.status is Status.PENDING:
        jobs += callback_jobs(context.keys, context.now, after, before.contents)
    events = [event(context, after, kind, **facts)]
    if after.full:
        events.append(event(context, after, KEPT, full=after.full))
        after = replace(after, full=None)
    first = before.stage if before and before.route == after.route else 0
    if first < after.stage and kind != Move.ESCALATE:
        passed = passed_over(context, after, first)
        events.append(event(context, after, Move.ESCALATE, reason=passed[0]["reason"], passed_over=passed))
    return Change(before=before, after=after, events=tuple(events), guards=Guards(context.epoch), jobs=jobs)


def passed_over(context: Context, request: Request, first: int) -> list[dict[str, object]]:
    """For the trail: each stage from `first` up to the one that has just opened, with why it was not asked."""
    return [
        {"stage": number, "reason": why_passed_over(context.config, request, number, context.now)}
        for number in range(first, request.stage)
    ]


def event(context: Context, request: Request, kind: str, **facts: object) -> Event:
    content = {
        "requester": request.requester,
        "workflow": request.workflow,
        "batch": request.batch,
        "tool": request.brief.tool,
        "digest": request.digest,
        "revision": request.revision,
        "status": request.status,
        "reason": request.reason,
        "rule": request.rule,
        "policy": context.policy,
        **terms_of(context.config, context.keys, request, kind),
        **facts,
    }
    return Event(kind=kind, request_id=request.id, content={k: v for k, v in content.items() if v is not None})


def card_job(request: Request, slot: int, *, new: bool = False, notice: str | None = None) -> Job:
    card = request.cards[slot]
    return card_job_in(f"{card.channel}:{card.chat}", request.requester, request.id, slot, new=new, notice=notice)


def card_job_in(lane: str, requester: str, request_id: str, slot: int, *, new: bool, notice: str | None = None) -> Job:
    payload = {"request_id": request_id, "slot": slot, "new": new, "notice": notice}
    return Job(kind=CARD_JOB, lane=lane, flow=card_flow(requester, new=new), payload=payload)


def card_flow(requester: str, *, new: bool) -> str:
    """Flows take turns, so one requester's flood holds up neither the others' cards nor their updates."""
    return f"{'post' if new else 'update'}:{requester}"


def _card_jobs(before: Request | None, after: Request) -> tuple[Job, ...]:
    known = len(before.cards) if before else 0
    redraw = before.revision if before and _appearance(before) != _appearance(after) else None
    return tuple(
        card_job(after, slot, new=slot >= known)
        for slot, card in enumerate(after.cards)
        if slot >= known or card.revision == redraw
    )


def _appearance(request: Request) -> tuple[object, ...]:
    return request.status, request.revision, request.stage, request.votes, request.comment, request.execution
