"""The approved items of a batch may be the steps of a plan, each of which waits for its turn."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from sayso_gate.model.change import Change
from sayso_gate.model.lifecycle import amend
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.transitions.context import Context, record

RUNNING_ALLOWANCE = 2  # times `claim_within`: a step that has reported nothing by then counts as abandoned


def await_turn(context: Context, request: Request, earlier: Iterable[Request]) -> Change | None:
    """In place of an approval's expiry, while the items before it are making progress."""
    within = context.config.route(request.route).claim_within
    due_at = max(filter(None, (_holds_until(context, request, step, within) for step in earlier)), default=context.now)
    if due_at <= context.now:
        return None
    return replace(record(context, request, amend(request, due_at=due_at), "extended"), on_timer=True)


def _holds_until(context: Context, request: Request, step: Request, within: timedelta) -> datetime | None:
    match step.status:
        case Status.PENDING if request.automatic and context.now < step.expires_at:  # no person's yes grows old
            return context.now + within
        case Status.APPROVED | Status.SUCCEEDED | Status.FAILED if step.moved_at:
            return step.moved_at + within
        case Status.CLAIMED if step.moved_at:
            return step.moved_at + RUNNING_ALLOWANCE * within
    return None
