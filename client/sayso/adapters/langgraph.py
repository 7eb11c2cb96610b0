"""LangGraph: park the graph on its checkpointer while people think, and resume it later from any process."""

from typing import Any, ClassVar

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.types import Command, StateSnapshot, interrupt

from sayso.adapters.langchain import ApprovalMiddleware
from sayso.adapters.turns import Turn, TurnCall
from sayso.records import TAKEN, Details
from sayso.ruling import Ruling
from sayso.steps import Steps

Graph = Pregel[Any, Any, Any, Any]

_REQUEST = "sayso_request"
_ASK_AGAIN = "sayso:ask-again"
_TAKE_OVER = "sayso:take-over"


class ParkingMiddleware(ApprovalMiddleware):
    """Interrupts the graph instead of waiting. A resume makes it ask the gate again: no resume value runs a tool.

    In a graph of your own, give `ToolNode` the hooks, and send it each call as a task of its own. LangGraph replays a
    whole task, so calls that share one lose their results whenever one of them parks.

        tools = ToolNode([refund], wrap_tool_call=parking.wrap_tool_call, awrap_tool_call=parking.awrap_tool_call)
        graph.add_node("tools", tools)
        graph.add_conditional_edges(
            "model", lambda state: [Send("tools", [call]) for call in state["messages"][-1].tool_calls] or END
        )
    """

    _defaults: ClassVar[Details] = {}

    def resume(self, graph: Graph, config: RunnableConfig, *, take_over: bool = False, **options: Any) -> Any:
        """Continue the thread if an answer has come, and return what `invoke` does, to which `options` go.

        Return None if there is nothing to do yet. If the gate is away, raise `Unreachable`; the thread stays parked.
        A call that another worker has claimed is left to it. If that worker is dead, `take_over` goes on without
        the call's result, and without running it again.
        """
        state = graph.get_state(config)
        command = self._gate._blocking.run(self._waking(state, take_over))
        return graph.invoke(command, config, **options) if command or _was_split(state) else None

    async def aresume(self, graph: Graph, config: RunnableConfig, *, take_over: bool = False, **options: Any) -> Any:
        """`resume`, for a graph that is awaited."""
        state = await graph.aget_state(config)
        command = await self._gate._run_awaiting(self._waking(state, take_over))
        return await graph.ainvoke(command, config, **options) if command or _was_split(state) else None

    def _waking(self, state: StateSnapshot, take_over: bool) -> Steps[Command[Any] | None]:
        answers = {}
        for pause in state.interrupts:
            if not (isinstance(pause.value, dict) and _REQUEST in pause.value):
                continue  # Somebody else's question.
            request = yield from self._gate._api.get(pause.value[_REQUEST])
            if request.status in TAKEN:
                if take_over:
                    answers[pause.id] = _TAKE_OVER
            elif request.status != "pending":
                answers[pause.id] = _ASK_AGAIN
        return Command(resume=answers) if answers else None

    def _rule_on(self, turn: Turn, call_id: str | None, call: TurnCall) -> Steps[Ruling]:
        ruling = yield from turn.rule_on(call_id, call, timeout=0)
        # The loser of a race parks too, so that the history gets the winner's result and not a refusal.
        if ruling.claim is None and ruling.request and ruling.status in ("pending", *TAKEN):
            question = {_REQUEST: ruling.request.id, "tool": call.tool}
            # `interrupt` returns the value of each resume so far, and then raises, which parks the graph.
            while interrupt(question) != _TAKE_OVER or ruling.status == "pending":
                pass
        return ruling


def _was_split(state: StateSnapshot) -> bool:
    """Whether two resumes each won some of the parallel calls and parked on the rest, so neither ended the step."""
    return len(state.tasks) > 1 and all(task.result for task in state.tasks)
