"""Talks to an MCP server through the official SDK. The SDK takes a second to import, so this module is loaded late.

Each listing and each call has a connection of its own, so none can hold up another, and no requester sees another's
session. The client declares no capabilities, so the SDK refuses sampling, elicitation and roots.
"""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import cast

import anyio
import httpx2
from mcp import Client, ClientSession, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from sayso.traceparent import trace_headers
from sayso_gate.features.upstreams.wire import MOST_BYTES, Wire
from sayso_gate.model.call import NotSent, Unknown
from sayso_gate.model.errors import TryAgain
from sayso_gate.model.json import Json

LIST_SECONDS = 10
MOST_PAGES = 50
_FAILED = 500  # a tool that reports an error may have had some effect, so its charges must stay
# The SDK makes these up when a reply is lost or unreadable, so they do not show that the server answered.
_DOUBTFUL_CODES = (types.CONNECTION_CLOSED, types.PARSE_ERROR, types.INVALID_REQUEST, types.INTERNAL_ERROR)

logging.getLogger("mcp").setLevel(logging.CRITICAL)  # it quotes what servers send
logging.getLogger("httpx2").setLevel(logging.CRITICAL)  # it quotes URLs, which may hold a token
logging.getLogger("httpcore2").setLevel(logging.CRITICAL)  # it quotes the headers of responses


async def list_tools(url: str, headers: dict[str, str]) -> list[Json]:
    """Raises `TryAgain`, whose text completes a sentence about the server."""
    wire, tools, failure = Wire(), None, None
    try:
        with anyio.fail_after(LIST_SECONDS):
            async with _connected(url, headers, wire) as session:
                tools = await _listed(session)
    except Exception as error:
        failure = error
    if tools is None:
        raise TryAgain(_cause(failure, wire))
    return tools


async def call_tool(
    url: str,
    headers: dict[str, str],
    name: str,
    args: Json,
    is_as_approved: Callable[[list[Json]], bool],
    seconds: float,
    traceparent: str | None,
) -> tuple[int, Json] | NotSent | Unknown:
    """Sends the call once, if the listing on the same connection bears it out. An answer is a status and a result."""
    wire, may_be_sent, failure = Wire(), False, None
    answer: tuple[int, Json] | NotSent | Unknown | None = None
    try:
        with anyio.fail_after(LIST_SECONDS) as scope:
            async with _connected(url, trace_headers(traceparent) | headers, wire) as session:
                if is_as_approved(await _listed(session)):
                    may_be_sent, scope.deadline = True, anyio.current_time() + seconds
                    answer = await _called(session, wire, name, args, traceparent)
                else:
                    answer = NotSent("The MCP server has changed or removed the tool, so the call was not sent.")
    except Exception as error:
        failure = error
    if answer is not None:  # whatever went wrong in hanging up
        return answer
    return (Unknown if may_be_sent else NotSent)(f"The MCP server {_cause(failure, wire)}.")


@asynccontextmanager
async def _connected(url: str, headers: dict[str, str], wire: Wire) -> AsyncIterator[ClientSession]:
    async with wire.client(headers) as http:
        transport = streamable_http_client(url, http_client=http, max_sse_event_size=MOST_BYTES)
        async with Client(transport, cache=None, validate_tool_results=False) as client:
            yield client.session  # `Client.call_tool` repeats a call in some cases, which the session never does


async def _listed(session: ClientSession) -> list[Json]:
    tools, cursor = list[Json](), None
    for _ in range(MOST_PAGES):
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
        tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
        if not (cursor := page.next_cursor):
            return tools
    raise TryAgain(f"lists more than {MOST_PAGES} pages of tools")


async def _called(
    session: ClientSession, wire: Wire, name: str, args: Json, traceparent: str | None
) -> tuple[int, Json] | Unknown:
    meta = cast(types.RequestParamsMeta, trace_headers(traceparent)) or None
    try:
        result = await session.call_tool(name, args, meta=meta, allow_input_required=True)
    except MCPError as error:
        if wire.status and wire.status >= 300:
            return wire.status, _error(f"The MCP server {_cause(error, wire)}. {error.message}")
        if error.code in _DOUBTFUL_CODES:
            raise
        return (400 if error.code == types.INVALID_PARAMS else _FAILED), _error(error.message)
    if not isinstance(result, types.CallToolResult):
        return _FAILED, _error("The MCP server asked for further input, which the gate does not give.")
    kept = result.model_dump(mode="json", by_alias=True, exclude_none=True, include={"content", "structured_content"})
    return (_FAILED if result.is_error else 200), {"isError": bool(result.is_error), **kept}


def _error(text: str) -> Json:
    return {"isError": True, "content": [{"type": "text", "text": text}]}


def _cause(error: BaseException | None, wire: Wire) -> str:
    """In the gate's own words: a library's may quote the credential."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if wire.fault or isinstance(error, TryAgain):
        return wire.fault or str(error)
    if isinstance(error, TimeoutError):
        return "did not answer in time"
    if isinstance(error, httpx2.ConnectError):
        return "could not be reached"
    if wire.status and wire.status >= 300:
        return f"answered with HTTP {wire.status}" + (", a redirect that is not followed" if wire.status < 400 else "")
    return "gave no usable answer"
