"""The one decide function, for every channel and the API."""

from msgspec.structs import replace

from sayso_gate.chats.notices import unlock_jobs
from sayso_gate.core import Core
from sayso_gate.errors import NotFound, Refusal
from sayso_gate.steps import decide as steps
from sayso_gate.steps.context import Context
from sayso_gate.steps.decide import Decision
from sayso_storage.records import Change, Request


async def decide(core: Core, request_id: str, decision: Decision) -> Request:
    """Returns once the decision is committed. A refusal is audited too."""

    def step(context: Context, request: Request) -> Change | None:
        change = steps.decide(context, request, decision)
        return change and replace(change, jobs=change.jobs + unlock_jobs(context.config, change, decision))

    try:
        return await core.apply(request_id, step)
    except NotFound:
        raise
    except Refusal as refusal:
        await core.audit_refusal(request_id, refusal, **decision.facts())
        raise
