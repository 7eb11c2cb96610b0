"""Makes an MCP server's tools and results fit to keep and pass on: bounded, and without its secrets."""

import hashlib
import re
from urllib.parse import unquote, urlsplit

import msgspec

from sayso_gate.model.call import CallResult
from sayso_gate.model.json import Json
from sayso_gate.model.upstream import Listing, UpstreamTool
from sayso_gate.rules.config import Config
from sayso_gate.rules.results import Answer, result_of, text_result
from sayso_gate.rules.scrubbing import scrub

MOST_TOOLS = 500
LONGEST_DESCRIPTION = 4096  # characters
LARGEST_SCHEMA = 64 * 1024  # bytes

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
# A part of a URL that may be a token: it is long, or mixes letters and digits. Words such as `mcp` and `v1` are not.
_TOKEN = re.compile(r".{16,}|(?=.*\d)(?=.*[A-Za-z]).{8,}")
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")


def secrets_of(config: Config, server: str) -> list[str]:
    """The credential and any tokens in the URL. The longest come first, since one may hold another."""
    name, url = config.mcp[server].credential, urlsplit(config.mcp[server].url)
    parts = [*url.path.split("/"), *(pair.split("=", 1)[-1] for pair in url.query.split("&"))]
    secrets = [part for part in map(unquote, parts) if _TOKEN.fullmatch(part)]
    secrets += [config.credentials[name].value.get_secret_value()] if name else []
    return sorted(secrets, key=len, reverse=True)


def tool_result(status: int, body: bytes, secrets: list[str]) -> CallResult:
    result = result_of(Answer(status, body), None)
    for secret in secrets:
        result = text_result(status, result.body, secret, cut=result.cut)
    return result


def headers_of(config: Config, server: str) -> dict[str, str]:
    name = config.mcp[server].credential
    return config.credentials[name].as_header() if name else {}


def listing_of(config: Config, server: str, tools: list[Json]) -> Listing:
    secrets = secrets_of(config, server)
    kept: dict[str, UpstreamTool] = {}
    left_out = [f"every tool after the first {MOST_TOOLS}"] if len(tools) > MOST_TOOLS else []
    names = [tool["name"] for tool in tools[:MOST_TOOLS]]
    for tool in tools[:MOST_TOOLS]:
        name = f"{server}_{tool['name']}"
        if not _NAME.fullmatch(tool["name"]) or _scrubbed(name, secrets) != name:
            left_out.append("a tool whose name cannot be used")
        elif names.count(tool["name"]) > 1 or config.upstream_of(name) != server:
            left_out.append(f"{name}, since another tool has that name")
        elif (schema := _schema_of(tool, secrets)) is None:
            left_out.append(f"{name}, since its schema is too large or unusable")
        else:
            description, hints = tool.get("description", ""), tool.get("annotations", {})
            is_cut = len(description) > LONGEST_DESCRIPTION
            kept[name] = UpstreamTool(
                name=name,
                description=_scrubbed(description[:LONGEST_DESCRIPTION], secrets, cut=is_cut),
                input_schema=schema,
                schema_hash=hashlib.sha256(msgspec.json.encode(schema, order="sorted")).hexdigest(),
                annotations={hint: hints[hint] for hint in _HINTS if hint in hints},
            )
    return Listing(config.mcp[server].url, kept, tuple(dict.fromkeys(left_out)))


def _schema_of(tool: Json, secrets: list[str]) -> Json | None:
    written = msgspec.json.encode(tool["inputSchema"])
    if len(written) > LARGEST_SCHEMA:
        return None
    try:
        schema = msgspec.json.decode(_scrubbed(written.decode(), secrets), type=Json)
    except msgspec.DecodeError:
        return None
    return schema if schema.get("type") == "object" else None  # clients refuse a whole list for one that is not


def _scrubbed(text: str, secrets: list[str], *, cut: bool = False) -> str:
    for secret in secrets:
        text = scrub(text, secret, cut=cut)
    return text
