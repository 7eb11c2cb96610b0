"""The routes under /v1/agents."""

from msgspec import Struct

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import AgentBody, Body, Name, Remark
from sayso_gate.features.agents.runs import RunView


class Agents(Struct):
    items: list[RunView]


class Finished(Body, frozen=True):
    agent: AgentBody
    workflow: Name
    message: Remark | None = None  # the agent's last words


class Noted(Struct):
    pass


async def list_agents(call: ApiCall) -> Agents:
    """List the runs of agents, the one last heard from first: a requester's own, or those on a reviewer's routes."""
    return Agents(await call.services.agents.visible_to(call.caller))


async def report_finished(call: ApiCall, body: Finished) -> Noted:
    """Say that an agent has ended its turn. A reviewer who seems to have left the desk is told."""
    await call.services.finishing.finish(call.caller.name, body.workflow, body.agent.record, body.message)
    return Noted()


ENDPOINTS = (
    Endpoint("GET", "/v1/agents", list_agents),
    Endpoint("POST", "/v1/agents/finished", report_finished, Finished, "requester"),
)
