"""The route /v1/tools."""

from msgspec import Struct

from sayso_gate.api.endpoint import ApiCall, Endpoint


class CallableTool(Struct, frozen=True):
    name: str
    description: str | None
    params: dict[str, str] | None  # none: any arguments


class CallableTools(Struct, frozen=True):
    items: list[CallableTool]


async def list_tools(call: ApiCall) -> CallableTools:
    """List the tools whose calls the gate makes for you, with the types of their arguments."""
    config = call.services.rights.config
    return CallableTools(
        [
            CallableTool(name, tool.description, tool.params)
            for name, tool in config.tools.items()
            if tool.call and all(call.caller.name in config.credentials[each].requesters for each in tool.credentials)
        ]
    )


ENDPOINTS = (Endpoint("GET", "/v1/tools", list_tools, role="requester"),)
