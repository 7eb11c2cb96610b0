"""One LangChain tool call as it will really run: validated once, shown to the reviewer, and pinned to those values.

LangChain validates inside the tool, after every middleware, and has no public way to do it earlier. All use of its
private names is in this file.
"""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import pydantic
import pydantic.v1
from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langgraph.prebuilt.tool_node import ToolNode, _get_all_injected_args

from sayso.digest import canonical
from sayso.errors import SaysoError
from sayso.records import Claim, Json
from sayso.ruling import edits_in
from sayso.showing import show

_INJECTOR = ToolNode([])


class UnfitArguments(SaysoError):
    """The tool cannot be called like this. The text is for the model."""


class ValidatedCall:
    """`shown` is what the tool's function will get, less what the framework injects, such as state and runtime."""

    def __init__(self, request: ToolCallRequest) -> None:
        if request.tool is None:
            raise UnfitArguments(f"There is no tool named {request.tool_call['name']!r}.")
        self._request = request
        self._tool = request.tool
        self._injected = _get_all_injected_args(request.tool).all_injected_keys
        self._values = self._validate({})
        self.shown = self._show(self._values)

    def pinned_to(self, claim: Claim) -> ToolCallRequest:
        """The request with a tool that runs on exactly what was approved, with no second validation."""
        edits = edits_in(claim, self.shown)
        values = self._validate(edits) if edits else self._values
        if canonical(self._show(values)) != canonical(claim.args):
            raise UnfitArguments("The tool's validation would change the approved arguments.")
        pinned = self._tool.model_copy()
        # The work stays with the original, which may keep state on itself.
        vars(pinned).update(_parse_input=lambda *_: values, _run=self._tool._run, _arun=self._tool._arun)
        return self._request.override(tool=pinned, tool_call={**self._request.tool_call, "args": claim.args})

    def _validate(self, edits: Json) -> Any:
        call = self._request.tool_call.copy()
        call["args"] = deepcopy(call["args"] | edits)  # A validator may write to its input, which is the history.
        call = _INJECTOR._inject_tool_args(call, self._request.runtime, self._tool)
        try:
            return self._tool._parse_input(call["args"], call["id"])
        except (pydantic.ValidationError, pydantic.v1.ValidationError) as error:
            # Not the error's own text, which quotes the input and so the injected state.
            faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise UnfitArguments(f"The tool does not accept these arguments. {faults}") from None

    def _show(self, values: Json) -> Json:
        return {name: show(value, name) for name, value in values.items() if name not in self._injected}


def parallel_calls(request: ToolCallRequest) -> list[ToolCall]:
    """The unanswered calls of the model's last message, if this call is among them."""
    state = request.state
    messages = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    answered = set()
    for message in reversed(messages if isinstance(messages, list) else []):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif isinstance(message, AIMessage):
            calls = [call for call in message.tool_calls if call["id"] not in answered]
            return calls if any(call["id"] == request.tool_call["id"] for call in calls) else []
    return []


def sibling(request: ToolCallRequest, call: ToolCall) -> ToolCallRequest:
    """Another call of the same turn, as its own task is expected to see it."""
    if call["id"] == request.tool_call["id"]:
        return request
    tool = next((each for each in request.runtime.tools if each.name == call["name"]), None)
    return replace(request, tool_call=call, tool=tool, runtime=replace(request.runtime, tool_call_id=call["id"]))
