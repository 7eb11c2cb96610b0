"""The route itself: who may call it, and which message gets which answer."""

from aiohttp import web
from msgspec import UNSET

from sayso.mcp.messages import CALL, CANCELLED, INVALID_PARAMS, PARSE_ERROR, as_id
from sayso_gate.api.body import KEYED_BUDGET, Reservation, read_json
from sayso_gate.api.endpoint import ApiCall, authenticate, json_response, wrong_role
from sayso_gate.api.mcp.protocol import (
    METHOD_NOT_FOUND,
    UNCACHED,
    Message,
    RpcError,
    discovery,
    handshake,
    read_message,
    require_version,
)
from sayso_gate.api.mcp.tool_calls import ToolCalls
from sayso_gate.api.mcp.tools import listed_tools
from sayso_gate.api.origins import is_own_origin
from sayso_gate.model.errors import Forbidden, Malformed
from sayso_gate.model.json import Json
from sayso_gate.services import Services

MCP_PATH = "/mcp"


class McpServer:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._tool_calls = ToolCalls(services)

    async def serve(self, http: web.Request) -> web.Response:
        call, message_id = await self._admit(http), None
        with Reservation(http.app[KEYED_BUDGET]) as reservation:
            try:
                message = await _read(http, reservation)
                if message.method == CANCELLED:
                    self._tool_calls.cancel(call.caller.name, as_id((message.params or {}).get("requestId")))
                if message.id is UNSET:
                    return web.Response(status=202)
                message_id = message.id
                require_version(message, http.headers)
                if message.method == CALL:
                    return await self._tool_calls.serve(call, message)
                return json_response(message.answer(await _result_of(call, message)))
            except RpcError as refusal:
                return json_response({"jsonrpc": "2.0", "id": message_id, "error": refusal.error}, refusal.status)

    async def _admit(self, http: web.Request) -> ApiCall:
        if not is_own_origin(http, self._services.rights.config):
            raise Forbidden("wrong_origin", "This call came from a web page whose address is not the gate's.")
        caller = await authenticate(self._services, http)
        if caller.role != "requester":
            raise wrong_role(("requester",), caller)
        return ApiCall(self._services, caller, http)


async def _read(http: web.Request, reservation: Reservation) -> Message:
    try:
        return read_message(await read_json(http, reservation))
    except Malformed as refusal:
        raise RpcError(PARSE_ERROR, str(refusal)) from None


async def _result_of(call: ApiCall, message: Message) -> Json:
    match message.method, message.is_stateless:
        case "initialize", False:
            return handshake(message)
        case "ping", False:
            return {}
        case "server/discover", True:
            return discovery()
        case "tools/list", _ if (message.params or {}).get("cursor"):
            raise RpcError(INVALID_PARAMS, "The list has one page, so it takes no cursor.", status=200)
        case "tools/list", _:
            tools = {"tools": await listed_tools(call.services, call.caller.name)}
            return tools | UNCACHED if message.is_stateless else tools
    # To an older client, a 404 means that its session has ended.
    raise RpcError(METHOD_NOT_FOUND, "The gate serves only tools.", status=404 if message.is_stateless else 200)
