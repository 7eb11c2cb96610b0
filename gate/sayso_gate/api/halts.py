"""The routes that halt requesters and resume them."""

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import Body, Name, Remark
from sayso_gate.model.halt import Standing


class NewHalt(Body, frozen=True):
    requester: Name | None = None
    reason: Remark | None = None


class Resumption(Body, frozen=True):
    requester: Name | None = None


async def halt(call: ApiCall, body: NewHalt) -> Standing:
    """Stop a requester, or all. After the 200 nothing of theirs can be claimed, on any replica."""
    return await call.services.halts.halt(body.requester, body.reason, reviewer=call.caller.name, channel="api")


async def resume(call: ApiCall, body: Resumption) -> Standing:
    """Lift your halt on a requester, or all of your halts. Nothing that they ended comes back."""
    return await call.services.halts.resume(body.requester, reviewer=call.caller.name, channel="api")


async def list_halts(call: ApiCall) -> Standing:
    """List the halts in effect. A null `requester` stands for all of them, and a null `by` for the operator."""
    return Standing(await call.services.halts.in_effect())


ENDPOINTS = (
    Endpoint("POST", "/v1/halt", halt, NewHalt, "reviewer"),
    Endpoint("POST", "/v1/resume", resume, Resumption, "reviewer"),
    Endpoint("GET", "/v1/halts", list_halts, None, "reviewer"),
)
