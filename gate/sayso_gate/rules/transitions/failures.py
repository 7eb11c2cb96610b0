"""An approved action that has failed, or of which nobody knows how it went. Its approvers are told."""

from msgspec.structs import replace

from sayso_gate.model.change import Change, Job
from sayso_gate.model.execution import OUTCOME_UNKNOWN, CallState
from sayso_gate.model.lifecycle import amend
from sayso_gate.model.request import Request
from sayso_gate.rules.transitions.context import Context, record

FAILURE_JOB = "failure"
SENDER_LOST = "The gate that was making the call stopped, or lost its database, before it could record an answer."


def failure_jobs(context: Context, request: Request) -> tuple[Job, ...]:
    """One for each approver who has a direct chat, where their card is if they got one."""
    carded = {(card.channel, card.chat) for card in request.cards}
    jobs = []
    for reviewer in request.decided_by:
        if chats := context.config.direct_chats(reviewer):
            channel, chat = max(chats, key=carded.__contains__)
            payload = {"request_id": request.id, "reviewer": reviewer}
            jobs.append(Job(FAILURE_JOB, f"{channel}:{chat}", f"{FAILURE_JOB}:{request.requester}", payload))
    return tuple(jobs)


def outcome_unknown(context: Context, request: Request, cause: str) -> Change:
    """For a call in flight. The request stays claimed and charged."""
    assert request.execution is not None
    execution = replace(request.execution, state=CallState.UNKNOWN, cause=cause)
    after = amend(request, execution=execution, contents=None, due_at=None)
    change = record(context, request, after, OUTCOME_UNKNOWN, cause=cause)
    return replace(change, jobs=change.jobs + failure_jobs(context, request))
