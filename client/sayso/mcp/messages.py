"""JSON-RPC as MCP uses it. A client's line is read so that no server can take it for anything else."""

import json
import re
from typing import Any, NamedTuple

from sayso.records import Json

CALL = "tools/call"
CANCELLED = "notifications/cancelled"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
INVALID_PARAMS = -32602

_MEMBERS = {"jsonrpc", "id", "method", "params", "result", "error"}
_METHOD = re.compile(r"[!-~]+")
_CARRIED_PARAMS = ("_meta", "task")

Id = str | int


class BadMessage(Exception):
    """A client's line that is answered with an error, and never reaches the server."""

    def __init__(self, code: int, text: str, message_id: object = None) -> None:
        self.text = text
        self.answer = {"jsonrpc": "2.0", "id": as_id(message_id), "error": {"code": code, "message": text}}


class ToolCall(NamedTuple):
    """A client's `tools/call`."""

    id: Id
    tool: str
    args: Json
    params: Json

    @staticmethod
    def read(message: Json) -> "ToolCall":
        call_id, params = as_id(message.get("id")), object_in(message, "params")
        if call_id is None:
            raise BadMessage(INVALID_REQUEST, "A tool call needs an id, which is a string or an integer.")
        tool, args = params.get("name"), params.get("arguments")
        if not (tool and isinstance(tool, str) and isinstance(args, dict | None)):
            raise BadMessage(INVALID_PARAMS, "A tool call needs a name, and an object as its arguments.", call_id)
        args = args or {}
        # Some servers match names in any case, and would act on another value than a rule has judged.
        if len({name.casefold() for name in args}) < len(args):
            raise BadMessage(INVALID_PARAMS, "Two arguments have names that differ only in letter case.", call_id)
        return ToolCall(call_id, tool, args, params)

    def for_server(self, server_id: str, approved_args: Json, next_round: Json) -> Json:
        """Built afresh, so that no stray member can stand in for the name or the arguments."""
        carried = {name: self.params[name] for name in _CARRIED_PARAMS if name in self.params}
        params = carried | next_round | {"name": self.tool, "arguments": approved_args}
        return {"jsonrpc": "2.0", "id": server_id, "method": CALL, "params": params}

    def refusal(self, text: str) -> Json:
        """A result rather than a protocol error, because only a result is sure to reach the model."""
        result = {"resultType": "complete", "isError": True, "content": [text_block(text)]}
        return {"jsonrpc": "2.0", "id": self.id, "result": result}


def read_from_client(line: bytes) -> Json:
    try:
        message = json.loads(line.decode("utf-8-sig"))
        json.dumps(message, allow_nan=False)
    except (ValueError, RecursionError):
        raise BadMessage(PARSE_ERROR, "The line is not valid JSON in UTF-8.") from None
    if not isinstance(message, dict):
        raise BadMessage(INVALID_REQUEST, "Send one JSON object a line. Batches are not relayed.")
    if message.keys() - _MEMBERS:
        raise BadMessage(INVALID_REQUEST, "The message has a member that JSON-RPC does not define.", message.get("id"))
    if "method" in message and not _is_unmistakable(message["method"]):
        raise BadMessage(INVALID_REQUEST, "The method's name is misspelt.", message.get("id"))
    return message


def read_from_server(line: bytes) -> Json:
    """Empty for a line that is no message, which is for the client to complain about."""
    try:
        message = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def encode(message: Json) -> bytes:
    """In ASCII, so that nothing in it can pass for the end of a line."""
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def notification(method: str, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def object_in(parent: Json, name: str) -> Json:
    member = parent.get(name)
    return member if isinstance(member, dict) else {}


def as_id(value: object) -> Id | None:
    return value if isinstance(value, str | int) and not isinstance(value, bool) else None


def _is_unmistakable(method: object) -> bool:
    return isinstance(method, str) and bool(_METHOD.fullmatch(method)) and (method == CALL or method.lower() != CALL)


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}
