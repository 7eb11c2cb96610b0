"""OpenAI Agents: runs an agent, and answers its approval interruptions from the gate."""

import asyncio
import copy
import inspect
import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from agents import Agent, FunctionTool, Runner, RunResult, RunState, ToolApprovalItem, TResponseInputItem
from agents.function_schema import function_schema
from agents.tool import (
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall
from pydantic import ValidationError

from sayso.adapters.tool_calls import key_of_call, running
from sayso.adapters.turns import TurnCall, ask_together
from sayso.clients import AsyncGate
from sayso.digest import canonical
from sayso.errors import InvalidRequest, NotApproved
from sayso.records import Claim, Details, Json, Request
from sayso.ruling import Ruling, edits_in
from sayso.showing import show


class _Permit(NamedTuple):
    gate: AsyncGate
    claim: Claim
    arguments: str
    note: str | None


_Permits = dict[tuple[str, str, str], _Permit]
_permits: ContextVar[_Permits] = ContextVar("sayso_permits")
"""What `run` has claimed for the step under way, by call id, tool name and the model's arguments."""


def gated(tool: FunctionTool) -> FunctionTool:
    """A copy of `tool` that runs only on a claim, takes a reviewer's edits, and reports how it ended.

    A tool with input guardrails or an `output_json_schema` takes no edit: the model is asked to call again with the new
    values. The SDK validates again before the call, so a validator must give the same result each time. Omitted
    arguments are not shown, and a hand-built `FunctionTool`, or one that shares its name, is shown as the model wrote
    it.
    """
    wrapped = copy.copy(tool)
    wrapped.needs_approval = True
    wrapped.on_invoke_tool = _GatedInvoker(tool)
    return wrapped


async def run(
    gate: AsyncGate,
    agent: Agent[Any],
    input: str | list[TResponseInputItem] | RunState[Any],
    *,
    run_id: str | None = None,
    details: Details | None = None,
    **options: Any,
) -> RunResult:
    """`Runner.run(agent, input, **options)` until no interruption is left. `details` go with every request.

    `workflow` defaults to the run's id. A snapshot that is resumed again with the same `run_id` runs no tool twice.
    """
    if isinstance(input, RunState) and not run_id:
        raise ValueError("A saved state needs a run_id, the same on every resume, or its calls could run twice.")
    driver = _Driver(gate, run_id or secrets.token_hex(16), details or {})
    permits: _Permits = {}
    token = _permits.set(permits)
    try:
        result = await Runner.run(agent, input, **options)
        options.pop("context", None)  # The state carries it from here on.
        while result.interruptions:
            state = result.to_state()
            await driver.answer_some(state, result.interruptions, permits)
            result = await Runner.run(agent, state, **options)
        return result
    finally:
        _permits.reset(token)
        await driver.withdraw_waiting()
        for unused in permits.values():
            await gate.conclude(unused.claim.request, "The run did not reach the tool.")


class _Driver:
    def __init__(self, gate: AsyncGate, run_id: str, details: Details) -> None:
        self._gate = gate
        self._run_id = run_id
        self._details: Details = {"workflow": run_id, "waiter": secrets.token_hex(16), **details}
        self._waiting: dict[str, Request] = {}

    async def answer_some(self, state: RunState[Any], items: list[ToolApprovalItem], permits: _Permits) -> None:
        """Return once any call has its answer. The others interrupt again, so that no claim waits for them."""
        together = ask_together(self._gate._api, self._new_calls(items), self._details["waiter"])
        self._waiting |= await self._gate._run_awaiting(together)
        while not any(await asyncio.gather(*(self._answer(state, item, permits) for item in items))):
            await self._wait_for_any(self._waiting.values())

    async def withdraw_waiting(self) -> None:
        leaving = (self._gate.withdraw(each, waiter=self._details["waiter"]) for each in self._waiting.values())
        await asyncio.gather(*leaving, return_exceptions=True)

    def _new_calls(self, items: list[ToolApprovalItem]) -> Iterator[TurnCall]:
        for item in items:
            with suppress(InvalidRequest):  # Its own answer puts the cause into words.
                if (call := self._call_of(item)).key not in self._waiting:
                    yield call

    def _call_of(self, item: ToolApprovalItem) -> TurnCall:
        call, args = _function_call(item)
        tool = item.qualified_name or call.name
        key = key_of_call(self._run_id, item.agent.name, call.call_id, tool, call.arguments)
        return TurnCall(tool, _shown(item, args), key, self._details)

    async def _answer(self, state: RunState[Any], item: ToolApprovalItem, permits: _Permits) -> bool:
        try:
            call, args = _function_call(item)
            tool, shown, key, _ = self._call_of(item)
        except InvalidRequest as error:
            state.reject(item, rejection_message=Ruling.refusing(error).message)
            return True
        ruling = await self._gate.rule_on(tool, shown, key=key, timeout=0, **self._details)
        if ruling.status == "pending" and ruling.request:
            self._waiting[key] = ruling.request
            return False
        self._waiting.pop(key, None)
        if ruling.claim is None:
            state.reject(item, rejection_message=ruling.message)
        elif (edits := edits_in(ruling.claim, shown)) and not _takes_edit(item, args | edits, ruling.claim):
            await self._gate.conclude(ruling.claim.request, "The tool cannot take this edit, so it was not run.")
            feedback = f"This call was not run. A reviewer wants it made again with: {json.dumps(edits)}."
            state.reject(item, rejection_message=f"{feedback} {ruling.claim.request.comment or ''}".strip())
        else:
            if _is_gated(item):
                permit = _Permit(self._gate, ruling.claim, json.dumps(args | edits), ruling.message)
                permits[call.call_id, call.name, call.arguments] = permit
            state.approve(item)
        return True

    async def _wait_for_any(self, requests: Iterable[Request]) -> None:
        async def wait(request: Request) -> None:
            with suppress(NotApproved):  # The next ruling puts the cause into words.
                await self._gate.wait(request)

        waits = [asyncio.create_task(wait(request)) for request in requests]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in waits:
                each.cancel()


class _GatedInvoker:
    def __init__(self, tool: FunctionTool) -> None:
        self.tool = tool
        # The SDK turns a tool's exception into text for the model, which would pass here for a success.
        self._raising = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        permit = _permits.get({}).pop((context.tool_call_id, self.tool.name, arguments), None)
        if permit is None:
            return "This call was not run: it has no approval from the gate. Tell the user; do not work around this."
        context.tool_arguments = permit.arguments
        try:
            async with running(permit.gate, permit.claim):
                output = await self._raising.on_invoke_tool(context, permit.arguments)
        except Exception as error:
            output = await maybe_invoke_function_tool_failure_error_function(
                function_tool=self.tool, context=context, error=error
            )
            if output is None:
                raise
        return _with_note(output, permit.note) if permit.note and not self.tool.output_json_schema else output


def _function_call(item: ToolApprovalItem) -> tuple[ResponseFunctionToolCall, Json]:
    call = item.raw_item
    if not isinstance(call, ResponseFunctionToolCall):
        raise InvalidRequest("Only a function tool's call can be shown whole to a reviewer.")
    with suppress(ValueError):
        if isinstance(args := json.loads(call.arguments or "{}"), dict):
            return call, args
    raise InvalidRequest("Its arguments are not a JSON object.")


def _shown(item: ToolApprovalItem, args: Json) -> Json:
    """The arguments as the tool's function will get them. The SDK itself validates only after the approval."""
    if function := _function_behind(item):
        schema = function_schema(function, use_docstring_info=False, strict_json_schema=False)
        try:
            parsed = schema.params_pydantic_model.model_validate_json(json.dumps(args))
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise InvalidRequest(f"The tool does not accept these arguments. {faults}") from None
        args = args | {name: getattr(parsed, name) for name in parsed.model_fields_set}
    return {name: show(value, name) for name, value in args.items()}


def _function_behind(item: ToolApprovalItem) -> Callable[..., Any] | None:
    """None unless the call names exactly one tool, made by `function_tool`."""
    tools = _tools_named(item)
    if len(tools) != 1:
        return None
    invoker = tools[0].on_invoke_tool
    function = getattr(invoker.tool if isinstance(invoker, _GatedInvoker) else tools[0], "__wrapped__", None)
    return function if function is None or inspect.isroutine(function) else function.__call__


def _tools_named(item: ToolApprovalItem) -> list[FunctionTool]:
    if item.tool_origin and item.tool_origin.mcp_server_name:
        return []
    tools = item.agent.tools
    return [tool for tool in tools if isinstance(tool, FunctionTool) and tool.qualified_name == item.qualified_name]


def _is_gated(item: ToolApprovalItem) -> bool:
    tools = _tools_named(item)
    return bool(tools) and all(isinstance(tool.on_invoke_tool, _GatedInvoker) for tool in tools)


def _takes_edit(item: ToolApprovalItem, edited: Json, claim: Claim) -> bool:
    """The edit must come out of the tool's validation as the reviewer saw it."""
    # A guardrail would check the old arguments, and a fixed output schema has no room to tell the model.
    if not _is_gated(item) or any(tool.tool_input_guardrails or tool.output_json_schema for tool in _tools_named(item)):
        return False
    try:
        return canonical(_shown(item, edited)) == canonical(claim.args)
    except InvalidRequest:
        return False


def _with_note(output: Any, note: str) -> Any:
    parts = output if isinstance(output, list) else [output]
    if parts and all(isinstance(part, ToolOutputText | ToolOutputImage | ToolOutputFileContent) for part in parts):
        return [*parts, ToolOutputText(text=note)]
    return f"{output}\n\n{note}"
