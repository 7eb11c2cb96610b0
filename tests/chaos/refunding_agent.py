"""A LangGraph agent whose scripted model refunds each order on the command line. It prints what its tool said."""

import sys

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool

from sayso import Gate, NotApproved, OutcomeUnknown

gate = Gate()


@tool
def refund(order: str, amount: int) -> str:
    """Pay a customer back."""
    try:
        return gate.call("refund", {"order": order, "amount": amount}, key=order).json()["order"]
    except OutcomeUnknown:
        return "outcome_unknown"
    except NotApproved as refusal:
        return refusal.status


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


turns = [
    AIMessage("", tool_calls=[{"name": "refund", "args": {"order": order, "amount": 10}, "id": f"call-{number}"}])
    for number, order in enumerate(sys.argv[1:])
]
graph = create_agent(Scripted(messages=iter([*turns, "Done."])), [refund])
for message in graph.invoke({"messages": [("user", "Refund them.")]})["messages"]:
    if isinstance(message, ToolMessage):
        print(message.text)
