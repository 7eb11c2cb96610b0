"""JSON-RPC as MCP sends it over HTTP, in the versions that start with `initialize` and in the one that does not."""

from base64 import b64encode
from collections.abc import Mapping
from importlib.metadata import version
from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from sayso.mcp.messages import CALL, INVALID_PARAMS, INVALID_REQUEST, object_in
from sayso_gate.model.json import Json

HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
STATELESS_VERSION = "2026-07-28"

METHOD_NOT_FOUND = -32601
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022

UNCACHED = {"ttlMs": 0, "cacheScope": "private"}  # a reload may change the answer, and each requester has its own

_VERSION_HEADER = "MCP-Protocol-Version"
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_VERSIONS = (STATELESS_VERSION, *HANDSHAKE_VERSIONS)
_SERVER = {"name": "sayso", "version": version("sayso")}
_OFFER: Json = {
    "capabilities": {"tools": {}},
    "instructions": (
        "A call to these tools may need a person's approval. If an answer tells you to repeat a call, repeat it with "
        "exactly the same arguments: the repeat joins the first call, which runs at most once."
    ),
}


class RpcError(Exception):
    def __init__(self, code: int, text: str, *, status: int = 400, data: Json | None = None) -> None:
        self.status = status
        self.error = {"code": code, "message": text} | ({"data": data} if data else {})


class Message(Struct, frozen=True):
    """A request, or without an `id` a notification."""

    jsonrpc: Literal["2.0"]
    method: str
    id: str | int | UnsetType = UNSET
    params: Json | None = None

    @property
    def meta(self) -> Json:
        return object_in(self.params or {}, "_meta")

    @property
    def is_stateless(self) -> bool:
        return _VERSION_KEY in self.meta

    def answer(self, result: Json) -> Json:
        """Some older clients refuse members that they do not know."""
        return {
            "jsonrpc": "2.0",
            "id": self.id,
            "result": result | ({"resultType": "complete"} if self.is_stateless else {}),
        }


def read_message(body: object) -> Message:
    if isinstance(body, list):
        raise RpcError(INVALID_REQUEST, "Send one JSON-RPC message at a time. Batches are not served.")
    try:
        message = msgspec.convert(body, Message)
    except msgspec.ValidationError as error:
        raise RpcError(INVALID_REQUEST, f"This is no JSON-RPC request. {str(error)[:300]}.") from None
    if message.method == CALL and message.id is UNSET:
        raise RpcError(INVALID_REQUEST, "A tool call needs an id, which is a string or an integer.")
    return message


def require_version(message: Message, headers: Mapping[str, str]) -> None:
    """Also that the headers say what the body does, since a proxy in front may have judged the call by them."""
    named = headers.get(_VERSION_HEADER)
    if not message.is_stateless:
        if message.method == "initialize" or named in (None, *HANDSHAKE_VERSIONS):
            return
        if named == STATELESS_VERSION:
            raise RpcError(INVALID_PARAMS, f"In this version, params._meta must hold {_VERSION_KEY}.")
        raise _unsupported(named)
    mirrored = {_VERSION_HEADER: message.meta[_VERSION_KEY], "Mcp-Method": message.method}
    if message.method == CALL:
        mirrored["Mcp-Name"] = (message.params or {}).get("name")
    for header, value in mirrored.items():
        if headers.get(header) not in (value, f"=?base64?{b64encode(str(value).encode()).decode()}?="):
            raise RpcError(HEADER_MISMATCH, f"The header {header} is missing, or differs from the body.")
    if named != STATELESS_VERSION:
        raise _unsupported(named)


def handshake(message: Message) -> Json:
    """The answer to `initialize`. It starts no session."""
    wanted = (message.params or {}).get("protocolVersion")
    agreed = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
    return {"protocolVersion": agreed, "serverInfo": _SERVER} | _OFFER


def discovery() -> Json:
    return (
        {"supportedVersions": _VERSIONS, "_meta": {"io.modelcontextprotocol/serverInfo": _SERVER}} | _OFFER | UNCACHED
    )


def _unsupported(named: str | None) -> RpcError:
    text = f"The gate speaks these versions of MCP: {', '.join(_VERSIONS)}."
    return RpcError(UNSUPPORTED_VERSION, text, data={"supported": _VERSIONS, "requested": named})
