"""An approved action that has failed, or of which nobody knows how it went. Its approvers are told."""

from msgspec.structs import replace

from sayso_gate.model.change import Change, Job
from sayso_gate.model.execution import OUTCOME_UNKNOWN, CallState
from sayso_gate.model.lifecycle import amend
from sayso_gate.model.request import CardSlot, Request
from sayso_gate.rules.transitions.context import Context, record

FAILURE_JOB = "failure"
SENDER_LOST = "The gate that was making the call stopped, or lost its database, before it could record an answer."
RECORD_LOST = "The database no longer holds the record of this call, as after a rewind."


def failure_jobs(context: Context, request: Request) -> tuple[Job, ...]:
    flow = f"{FAILURE_JOB}:{request.requester}"
    return tuple(
        Job(FAILURE_JOB, f"{channel}:{chat}", flow, {"request_id": request.id, "reviewer": reviewer})
        for reviewer, (channel, chat) in _chats_of_approvers(context, request).items()
    )


def outcome_unknown(context: Context, request: Request, cause: str) -> Change:
    """For a call in flight. The request stays claimed and charged."""
    assert request.execution is not None
    execution = replace(request.execution, state=CallState.UNKNOWN, cause=cause)
    after = amend(request, execution=execution, contents=None, due_at=None)
    after = replace(after, cards=(*request.cards, *new_cards(context, request)))
    return record(context, request, after, OUTCOME_UNKNOWN, cause=cause)


def _chats_of_approvers(context: Context, request: Request) -> dict[str, tuple[str, str]]:
    """A direct chat for each who has one, where their card is if they got one."""
    carded = {(card.channel, card.chat) for card in request.cards}
    direct = {reviewer: context.config.direct_chats(reviewer) for reviewer in request.decided_by}
    return {reviewer: max(chats, key=carded.__contains__) for reviewer, chats in direct.items() if chats}


def new_cards(context: Context, request: Request) -> tuple[CardSlot, ...]:
    """A redrawn card makes no sound. The first stage gets these if no approver can, as when a rule allowed it."""
    config = context.config
    chats = _chats_of_approvers(context, request).values() or config.chats(config.stage_asked(request, 0))
    return tuple(
        CardSlot(revision=request.revision, digest=request.digest, stage=request.stage, channel=channel, chat=chat)
        for channel, chat in chats
    )
