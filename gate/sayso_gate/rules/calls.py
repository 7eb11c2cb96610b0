"""What a declared tool's `call` makes of an action: its destination, and the HTTP request."""

from dataclasses import dataclass, field

from sayso_gate.model.action import Action
from sayso_gate.model.call import Destination
from sayso_gate.model.errors import Busy, Invalid
from sayso_gate.model.json import Json, to_json
from sayso_gate.model.request import Contents
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.calls import ToolCall
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.params import require_fit
from sayso_gate.rules.schemas import require_schema_fit
from sayso_gate.rules.urls import PLACEHOLDER, filled, fixed_among, form_of, with_query


@dataclass(frozen=True, slots=True)
class HttpRequest:
    method: str
    url: str = field(repr=False)  # escaped already
    headers: dict[str, str] = field(repr=False)
    body: bytes | None = field(repr=False)
    secret: str | None = field(repr=False)  # to scrub from the answer


def destination_of(config: Config, action: Action) -> Destination | None:
    """None if the requester acts by itself. Raises `Invalid` for arguments that no call can be made of."""
    tool = config.tool(action.tool)
    if server := config.upstream_of(action.tool):
        return _at_upstream(config, server, action)
    if tool.call is None:
        return None
    url, others = _placed(tool, tool.call, action.args)
    if tool.call.method == "GET":
        with_query(url, others)  # refuses a URL that is too long, before anyone is asked
    return Destination(method=tool.call.method, url=url, template=tool.call.url)


def keeps_destination(config: Config, contents: Contents) -> bool:
    """Whether today's configuration would send the action where it was to go when it was asked for."""
    server, destination = config.upstream_of(contents.action.tool), contents.destination
    if server and not config.listing(server):  # no schema is known to have changed; `execute` asks the server first
        return destination is not None and server_of(config, destination) == server
    try:
        return destination_of(config, contents.action) == contents.destination
    except Invalid:
        return False


def server_of(config: Config, destination: Destination) -> str | None:
    """The destination's MCP server, if the configuration still has it at the same URL."""
    server = config.mcp.get(destination.upstream or "")
    return destination.upstream if server and server.url_hash == destination.url_hash else None


def http_request(config: Config, action: Action, idempotency_key: str) -> HttpRequest:
    """Of a tool that has a `call`."""
    tool = config.tool(action.tool)
    call = tool.call
    assert call is not None
    url, others = _placed(tool, call, action.args)
    headers, secret = {"Idempotency-Key": idempotency_key}, None
    if call.credential:
        credential = config.credentials[call.credential]
        headers, secret = headers | credential.as_header(), credential.value.get_secret_value()
    if call.method == "GET" or (call.method == "DELETE" and not others):
        return HttpRequest(call.method, with_query(url, others), headers, None, secret)
    if call.encoding == "form":
        kind, body = "application/x-www-form-urlencoded", form_of(others)
    else:
        kind, body = "application/json", to_json(others)
    return HttpRequest(call.method, url, headers | {"Content-Type": kind}, body.encode(), secret)


def _at_upstream(config: Config, server: str, action: Action) -> Destination:
    if (listing := config.listing(server)) is None:
        raise Busy("upstream_unavailable", f"The MCP server {server} has not listed its tools. Repeat the call later.")
    name = action.tool.removeprefix(f"{server}_")
    if (listed := listing.tools.get(action.tool)) is None:
        raise Invalid("unknown_tool", f"The MCP server {server} has no tool {name}.")
    require_fit(config.tool(action.tool).params, action.args)
    require_schema_fit(listed.input_schema, action.args)
    at = config.mcp[server]
    return Destination(
        method="POST", url=at.origin, url_hash=at.url_hash, upstream=server, tool=name, schema=listed.schema_hash
    )


def _placed(tool: Tool, call: ToolCall, args: Json) -> tuple[str, Json]:
    """The filled URL, and the arguments that are not in it."""
    require_fit(tool.params, args)
    if fixed := fixed_among(call.url, args):
        raise Invalid("bad_args", f"The tool's URL sets {fixed[0]}, so no argument may.", field=fixed[0])
    if tool.params is not None:
        args = {name: _as_declared(tool.type_of(name), value) for name, value in args.items() if value is not None}
    in_path = PLACEHOLDER.findall(call.url)
    return filled(call.url, args), {name: value for name, value in args.items() if name not in in_path}


def _as_declared(kind: str | None, value: object) -> object:
    """Decimal text stays text, so that no digit is lost on the way."""
    if isinstance(value, float) and value.is_integer():  # the digest does not tell 3.0 from 3
        return int(value)
    return value.strip(" ") if kind == "number" and isinstance(value, str) else value
