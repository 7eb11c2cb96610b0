"""Pydantic AI: a capability that puts every tool call that requires approval to the gate.

The framework runs deferred calls only once all have an answer. So the handler lets each through to the execution
hook, and the waiting happens there: on the very arguments that will run, and with the claim just before the run.
The handler only puts the calls of one turn on one card.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

from pydantic_ai import DeferredToolRequests, DeferredToolResults, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapToolExecuteHandler
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturn

from sayso.adapters.tool_calls import key_of_call, running
from sayso.adapters.turns import Turn, TurnCall, Turns
from sayso.clients import AsyncGate
from sayso.digest import canonical
from sayso.errors import InvalidRequest
from sayso.records import Claim, Details, Json
from sayso.ruling import Ruling, edits_in
from sayso.showing import show


class Approvals(AbstractCapability[Any]):
    """`Agent(model, capabilities=[Approvals(gate)])`. `details` go with every request.

    `workflow` defaults to the conversation's id. The same history or `run_id` again makes no second card or run.
    """

    def __init__(self, gate: AsyncGate, **details: Unpack[Details]) -> None:
        self._gate = gate
        self._details = details
        self._turns = Turns(gate._api)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")  # So that no other wrapper changes or repeats a claimed call.

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        if len(requests.approvals) > 1 and ctx.tool_manager:
            calls: dict[str | None, TurnCall] = {}
            for call in requests.approvals:
                checked = await ctx.tool_manager.validate_tool_call(call, approved=True)
                if checked.args_valid and checked.validated_args is not None:
                    with suppress(InvalidRequest):  # The execution hook puts the cause into words.
                        calls[call.tool_call_id] = self._call_of(ctx, call, checked.validated_args)
            await self._gate._run_awaiting(self._turn(ctx).open(lambda: calls))
        return requests.build_results(approve_all=True) if requests.approvals else None

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Json,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        if not ctx.tool_call_approved:  # It needs no approval, or has yet to raise ApprovalRequired.
            return await handler(args)
        try:
            asked = self._call_of(ctx, call, args)
        except InvalidRequest as error:
            raise ToolFailed(str(Ruling.refusing(error).message)) from None
        ruling = await self._gate._run_awaiting(self._turn(ctx).rule_on(call.tool_call_id, asked))
        if ruling.claim is None:
            raise ToolFailed(str(ruling.message))
        async with running(self._gate, ruling.claim):
            result = await handler(await _as_approved(ctx, call, args, ruling.claim))
        return _with_note(result, ruling.message) if ruling.message else result

    def _call_of(self, ctx: RunContext[Any], call: ToolCallPart, args: Json) -> TurnCall:
        key = key_of_call(*_response_of(ctx), call.tool_call_id, call.tool_name, call.args_as_dict())
        return TurnCall(call.tool_name, _shown(args), key, {"workflow": ctx.conversation_id, **self._details})

    def _turn(self, ctx: RunContext[Any]) -> Turn:
        return self._turns.named(ctx.run_id, *_response_of(ctx))


def _shown(args: Json) -> Json:
    return {name: show(value, name) for name, value in args.items()}


def _response_of(ctx: RunContext[Any]) -> tuple[str | None, int]:
    """Names the response that made the call: a resumed history gets a new run id, and some models repeat call ids."""
    runs = [message.run_id for message in ctx.messages if isinstance(message, ModelResponse)]
    run = runs[-1] if runs else None
    return run or ctx.run_id, runs.count(run)


async def _as_approved(ctx: RunContext[Any], call: ToolCallPart, args: Json, claim: Claim) -> Json:
    """An edit passes the tool's own validation, and must come out of it as the reviewer saw it."""
    edits = edits_in(claim, _shown(args))
    if not edits:
        return args
    assert ctx.tool_manager is not None  # It is the caller of this hook.
    checked = await ctx.tool_manager.validate_tool_call(replace(call, args=call.args_as_dict() | edits), approved=True)
    if checked.args_valid and checked.validated_args is not None:
        edited = args | {name: value for name, value in checked.validated_args.items() if name in edits}
        if canonical(_shown(edited)) == canonical(claim.args):
            return edited
    raise ToolFailed(
        f"This call was not run. A reviewer changed it to {canonical(edits).decode()}, which the tool's validation "
        "refuses or alters. Make a new call that follows the reviewer's intent."
    )


def _with_note(result: Any, note: str) -> ToolReturn[Any]:
    """Beside the result, which keeps its type."""
    if not isinstance(result, ToolReturn):
        return ToolReturn(result, content=note)
    content = [result.content] if isinstance(result.content, str) else list(result.content or ())
    return replace(result, content=[*content, note])
