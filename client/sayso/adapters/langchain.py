"""LangChain: a middleware that puts each tool call to the gate, waits in place, and reports how the call ended."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Unpack

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from sayso.adapters.langchain_call import UnfitArguments, ValidatedCall, parallel_calls, sibling
from sayso.adapters.tool_calls import key_of_call
from sayso.adapters.turns import Turn, TurnCall, Turns
from sayso.clients import AsyncGate, Gate
from sayso.current import holding
from sayso.digest import canonical
from sayso.errors import InvalidRequest
from sayso.records import Claim, Details, Json
from sayso.ruling import Ruling
from sayso.steps import Await, Steps

Result = ToolMessage | Command[Any]

_SHORT_WAIT = 300


class ApprovalMiddleware(AgentMiddleware[Any, Any, Any]):
    """Runs a tool only on a claimed approval. List it last, so that it is the one nearest to the tool.

    With a `thread_id`, `workflow` defaults to that id and `metadata` to `{"thread_id": ...}`.

    The card shows the arguments after the tool's own validation, which must give the same values each time: with a
    default such as the current time, each resume asks anew. A call that fails validation goes back to the model, and
    nobody is asked. A tool that a middleware supplies at run time must be supplied before this one.
    """

    _defaults: ClassVar[Details] = {"expires_in": _SHORT_WAIT}

    def __init__(
        self,
        gate: Gate | AsyncGate,
        *,
        skip: Collection[str] = (),
        per_tool: Mapping[str, Details] | None = None,
        **details: Unpack[Details],
    ) -> None:
        """Every tool is gated but those in `skip`. `details` go into each request, and `per_tool` adds to them."""
        if unknown := set(details).union(*(per_tool or {}).values()) - Details.__optional_keys__:
            raise TypeError(f"{type(self).__name__} has no option {min(unknown)!r}")
        if isinstance(skip, str):
            raise TypeError("skip must be a list of tool names")
        self._gate = gate
        self._skip = frozenset(skip)
        self._per_tool = per_tool or {}
        self._details = details
        self._turns = Turns(gate._api)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]) -> Result:
        if request.tool_call["name"] in self._skip:
            return handler(request)

        def run(approved: ToolCallRequest, claim: Claim) -> Result:
            with holding(claim):
                return handler(approved)

        return self._gate._blocking.run(self._gated(request, run))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        if request.tool_call["name"] in self._skip:
            return await handler(request)

        async def run(approved: ToolCallRequest, claim: Claim) -> Result:
            with holding(claim):
                return await handler(approved)

        return await self._gate._run_awaiting(self._gated(request, run))

    def _rule_on(self, turn: Turn, call_id: str | None, call: TurnCall) -> Steps[Ruling]:
        return turn.rule_on(call_id, call)

    def _call_of(self, request: ToolCallRequest, shown: Json) -> TurnCall:
        tool = request.tool_call["name"]
        details = self._defaults | _thread_details(request) | self._details | self._per_tool.get(tool, {})
        return TurnCall(tool, shown, _key(request, shown), details)

    def _calls_of(self, requests: list[ToolCallRequest]) -> dict[str | None, TurnCall]:
        calls = {}
        for request in requests:
            if request.tool_call["name"] not in self._skip:
                with suppress(Exception):  # It meets the same error in its own task.
                    calls[request.tool_call["id"]] = self._call_of(request, ValidatedCall(request).shown)
        return calls

    def _gated(
        self, request: ToolCallRequest, run: Callable[[ToolCallRequest, Claim], Result | Awaitable[Result]]
    ) -> Steps[Result]:
        try:
            call = ValidatedCall(request)
        except UnfitArguments as error:
            return _refusal(request, f"This call was not run. {error}")
        except InvalidRequest as error:
            return _refusal(request, Ruling.refusing(error).message)

        parallel = parallel_calls(request)
        turn = self._turns.named(_scope_of(request), parallel)
        if len(parallel) > 1:
            yield from turn.open(lambda: self._calls_of([sibling(request, each) for each in parallel]))
        ruling = yield from self._rule_on(turn, request.tool_call["id"], self._call_of(request, call.shown))
        if ruling.claim is None:
            return _refusal(request, ruling.message)

        try:
            started = run(call.pinned_to(ruling.claim), ruling.claim)
            result: Result = (yield Await(started)) if isinstance(started, Awaitable) else started
        except UnfitArguments as error:
            yield from self._report(ruling.claim, "The tool did not accept the edit")
            return _refusal(request, f"This call was not run. A reviewer edited it. {error}")
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from self._report(ruling.claim, type(error).__name__)  # An error's text may hold secrets.
            raise

        answers = list(_answers_in(result, request.tool_call["id"]))
        failed = any(answer.status == "error" for answer in answers)
        yield from self._report(ruling.claim, "The tool answered with an error" if failed else None)
        if ruling.message:
            for answer in answers:
                _append(answer, ruling.message)
        return result

    def _report(self, claim: Claim, failure: str | None) -> Steps[object]:
        return self._gate._api.conclude(claim.request, failure)


def _thread_of(request: ToolCallRequest) -> str | None:
    thread = request.runtime.config.get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def _thread_details(request: ToolCallRequest) -> Details:
    thread = _thread_of(request)
    return {} if thread is None else {"workflow": thread, "metadata": {"thread_id": thread}}


def _scope_of(request: ToolCallRequest) -> str:
    """With no thread, only a retry within this step of the graph can replay a call."""
    configurable = request.runtime.config["configurable"]
    return _thread_of(request) or str(configurable.get("checkpoint_map") or configurable["checkpoint_ns"])


def _key(request: ToolCallRequest, shown: Json) -> str:
    """The same for every replay of one call."""
    call = request.tool_call
    return key_of_call("langchain", _scope_of(request), call["id"], call["name"], canonical(shown).decode())


def _refusal(request: ToolCallRequest, text: str | None) -> ToolMessage:
    return ToolMessage(text, tool_call_id=request.tool_call["id"], name=request.tool_call["name"], status="error")


def _answers_in(result: object, call_id: str | None) -> Iterator[ToolMessage]:
    """The messages that answer a call. A tool may return them bare, in a list, or in a command's update."""
    if isinstance(result, ToolMessage) and result.tool_call_id == call_id:
        yield result
    elif isinstance(result, Command):
        yield from _answers_in(result.update, call_id)
    elif isinstance(result, dict):
        yield from _answers_in(result.get("messages"), call_id)
    elif isinstance(result, list):
        for item in result:
            yield from _answers_in(item, call_id)


def _append(answer: ToolMessage, note: str) -> None:
    if isinstance(answer.content, str):
        answer.content = f"{answer.content}\n\n{note}"
    else:
        answer.content = [*answer.content, {"type": "text", "text": note}]
