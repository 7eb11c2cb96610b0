"""The tools that a requester is offered."""

from sayso_gate.model.json import Json
from sayso_gate.rules.params import json_schema
from sayso_gate.services import Services


async def listed_tools(services: Services, requester: str) -> list[Json]:
    """None has an output schema, which a note about an edit could break."""
    remote, config = await services.upstreams.tools(requester), services.rights.config
    declared = [
        {"name": name, "description": tool.description or "", "inputSchema": json_schema(tool.params)}
        for name, tool in config.callable_by(requester).items()
    ]
    return declared + [
        {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.input_schema,
            "annotations": tool.annotations,
        }
        for tool in remote
    ]
