"""The route /v1/tools."""

from msgspec import Struct

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.rules.params import params_in


class CallableTool(Struct, frozen=True):
    name: str
    description: str | None
    params: dict[str, str] | None  # a remote tool may take others too, such as lists


class CallableTools(Struct, frozen=True):
    items: list[CallableTool]


async def list_tools(call: ApiCall) -> CallableTools:
    """List the tools whose calls the gate makes for you, with the types of their arguments."""
    remote, config = await call.services.upstreams.tools(call.caller.name), call.services.rights.config
    declared = [
        CallableTool(name, tool.description, tool.params) for name, tool in config.callable_by(call.caller.name).items()
    ]
    return CallableTools(
        declared + [CallableTool(tool.name, tool.description, params_in(tool.input_schema)) for tool in remote]
    )


ENDPOINTS = (Endpoint("GET", "/v1/tools", list_tools, role="requester"),)
