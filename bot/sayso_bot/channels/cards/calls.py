"""What a card says of a call that the gate makes: where it goes, and what the gate itself saw."""

from sayso_bot.channels.cards.model import Field
from sayso_bot.channels.cards.text import visible_line
from sayso_gate.model.call import Destination
from sayso_gate.model.execution import CallState, Execution
from sayso_gate.model.request import Status, Verb

FINDINGS = {Verb.TOOK_EFFECT: "It took effect", Verb.NO_EFFECT: "It had no effect"}


def destination_fields(call: Destination | None) -> tuple[Field, ...]:
    if call is None:
        return ()
    where = f"{call.tool} on the MCP server {call.upstream}" if call.upstream else f"{call.method} {call.url}"
    return (Field("The gate's call", visible_line(where)),)


def what_the_gate_saw(execution: Execution, status: Status) -> list[str]:
    match execution.state:
        case CallState.IN_FLIGHT:
            return ["The gate is calling it."]
        case CallState.ANSWERED:
            return [*filter(None, [execution.cause]), f"The gate called it: {execution.status}"]
        case CallState.NOT_SENT:
            return ["The gate did not call it, so it had no effect."]
        case CallState.UNKNOWN:
            advice = (
                "It may have taken effect, and is not sent again. Check with the service, and record what happened."
            )
            return [*filter(None, [execution.cause]), advice]
        case CallState.RECORDED:
            return [f"The gate did not see the outcome. {finding(execution, status)}."]


def finding(execution: Execution, status: Status) -> str:
    found = FINDINGS[Verb.TOOK_EFFECT if status is Status.SUCCEEDED else Verb.NO_EFFECT]
    return f"{found}, as recorded by {visible_line(execution.recorded_by or '')}"
