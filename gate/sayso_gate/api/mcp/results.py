"""What the model hears. A refusal is a result too, since a protocol error is not sure to reach the model."""

from contextlib import suppress

import msgspec

from sayso import records
from sayso.errors import NotApproved
from sayso.mcp.messages import text_block
from sayso.mcp.notes import with_note
from sayso.ruling import STOP_NOW, Ruling
from sayso_gate.features.calls.execution import recorded_finding
from sayso_gate.model.call import CallResult
from sayso_gate.model.errors import Halted, Refusal
from sayso_gate.model.execution import CallState
from sayso_gate.model.json import Json
from sayso_gate.model.lifecycle import MAY_HAVE_BEEN_SENT
from sayso_gate.model.request import OPEN, Request, Status

REJOINED = "This is the result of the equal call that you made earlier. It ran once, and was not run again."

_REPEAT = "Repeat exactly the same call later to get the answer."
_SHORT = "(The arguments are quoted from the audit trail, which masks secrets and shortens long values.)"
_CUT = "The answer was too long, so this is only its start."


class _ToolResult(msgspec.Struct, rename="camel", omit_defaults=True):
    content: list[Json]
    structured_content: object = None


def error(text: str) -> Json:
    return {"isError": True, "content": [text_block(text)]}


def answered(result: CallResult, *, by_mcp_server: bool) -> Json:
    failed = result.status not in range(200, 300)
    if by_mcp_server:
        with suppress(msgspec.DecodeError):  # one that was cut is no JSON any more
            return {"isError": failed, **msgspec.to_builtins(msgspec.json.decode(result.body, type=_ToolResult))}
    status = f"The service answered with HTTP status {result.status}." if failed or not result.body else None
    texts = status, result.body, _CUT if result.cut else None
    return {"isError": failed, "content": [text_block(text) for text in texts if text]}


def gone(request: Request, refusal: Refusal) -> Json:
    """For a result that is no longer kept. A success is no error, or the model would try again."""
    return {"isError": request.status is not Status.SUCCEEDED, "content": [text_block(str(refusal))]}


def unanswered(request: Request, refusal: Refusal | None) -> Json:
    """For a request that has no result to give, whether for now or for good."""
    if request.execution:
        return error(_of_claimed(request, refusal))
    if request.may_have_been_sent:
        return error(f"{MAY_HAVE_BEEN_SENT} Tell the user to check request {request.id}.")
    if isinstance(refusal, Halted):
        return error(f"This call was not run. {STOP_NOW}")
    if request.status in OPEN and request.status is not Status.PENDING:
        return error(f"This call has no result yet. {refusal or 'It is about to be made.'} {_REPEAT}")
    return error(Ruling.refusing(NotApproved.of(_as_client_has(request))).message or "")


def reviewers_note(request: Request, asked: Json) -> str | None:
    """Of an edit or a comment. Once the contents have been dropped, the trail's short form is all that is left."""
    is_short = request.contents is None and request.edited_by is not None
    ran_with = request.contents.action.args if request.contents else request.brief.args if is_short else {}
    claim = records.Claim(_as_client_has(request), {"args": ran_with}, None, {})
    note = Ruling.granting(claim, {} if is_short else asked).message
    return f"{note} {_SHORT}" if note and is_short and request.brief.conceals else note


def noted(result: Json, *notes: str | None) -> Json:
    note = " ".join(filter(None, notes))
    return with_note({"result": result}, note)["result"] if note else result


def _of_claimed(request: Request, refusal: Refusal | None) -> str:
    assert request.execution is not None
    match request.execution.state:
        case _ if isinstance(refusal, Halted):
            return f"This call was started before the halt, and may have taken effect. {STOP_NOW}"
        case CallState.UNKNOWN:
            return (
                f"This call may have taken effect, but its outcome is unknown. {request.execution.cause} It will not "
                f"be sent again. Do not work around this: tell the user to check request {request.id}."
            )
        case CallState.NOT_SENT:
            return f"This call was not run, and had no effect. {request.execution.cause}"
        case CallState.RECORDED:
            return recorded_finding(request)
    if refusal and refusal.status == 409:
        return str(refusal)
    return f"This call has started, and its result is not here yet. {_REPEAT} It will not run twice."


def _as_client_has(request: Request) -> records.Request:
    """So that the model hears the same words as through the client's adapters."""
    parts = {name: getattr(request, name) for name in ("id", "reason", "comment", "decided_by")}
    return records.Request(parts | {"status": request.status.value})
