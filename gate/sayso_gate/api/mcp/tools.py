"""The tools that a requester is offered."""

from sayso_gate.api.mcp import ask_human
from sayso_gate.model.json import Json
from sayso_gate.model.question import ASK_HUMAN
from sayso_gate.rules.config import Config
from sayso_gate.rules.params import json_schema
from sayso_gate.services import Services


def is_operators(config: Config, tool: str) -> bool:
    """Whether the operator has given the gate a call of this name. It takes the place of the gate's own tool."""
    return bool(config.tool(tool).call or config.upstream_of(tool))


async def listed_tools(services: Services, requester: str) -> list[Json]:
    """None has an output schema, which a note about an edit could break."""
    remote, config = await services.upstreams.tools(requester), services.rights.config
    declared = [
        {"name": name, "description": tool.description or "", "inputSchema": json_schema(tool.params)}
        for name, tool in config.callable_by(requester).items()
    ]
    upstream = [
        {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.input_schema,
            "annotations": tool.annotations,
        }
        for tool in remote
    ]
    return declared + upstream + ([] if is_operators(config, ASK_HUMAN) else [ask_human.TOOL])
