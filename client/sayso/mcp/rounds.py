"""Calls that a server interrupts to ask the client for input, and that the client then sends again.

The server's `requestState` stays here, and the client gets a ticket in its place. A ticket is good for one repeat of
the same call, so that the repeat needs no second approval and cannot become a second run.
"""

import asyncio

from sayso.mcp.messages import ToolCall
from sayso.records import Json
from sayso.ruling import Ruling
from sayso.submission import random_key

_STATE = "requestState"
_TICKET_SECONDS = 3600
_NO_TICKET = Ruling(
    None,
    "invalid",
    "This call was not run. It continues a call that is over, or another call. "
    "Check what that one did before you start afresh.",
)


def is_next_round(call: ToolCall) -> bool:
    return call.params.get(_STATE) is not None


class Rounds:
    def __init__(self) -> None:
        self._paused: dict[str, tuple[ToolCall, Ruling, Json]] = {}

    def pause(self, call: ToolCall, ruling: Ruling, result: Json) -> Json:
        """The server's request for input, as the client gets it."""
        ticket = random_key()
        self._paused[ticket] = (call, ruling, _only(_STATE, result))
        asyncio.get_running_loop().call_later(_TICKET_SECONDS, self._paused.pop, ticket, None)
        return result | {_STATE: ticket}

    def resume(self, call: ToolCall) -> tuple[Ruling, Json]:
        """The ruling on the first round, and the parameters that the server needs for this one."""
        paused = self._paused.pop(str(call.params[_STATE]), None)
        if paused is None:
            return _NO_TICKET, {}
        earlier, ruling, state = paused
        if (earlier.tool, earlier.args) != (call.tool, call.args):
            return _NO_TICKET, {}
        return ruling, state | _only("inputResponses", call.params)


def _only(name: str, members: Json) -> Json:
    return {name: members[name]} if name in members else {}
