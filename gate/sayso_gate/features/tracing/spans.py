"""The spans that a change ends.

A wait can outlast a process, so no span is held open. Each is made whole, from the stored request, by the replica that
commits its end. No erasure reaches a collector, so a span names no person and holds nothing that anyone wrote.

- `sayso.request` covers the making of a request, a question or a batch's item.
- `sayso.wait` covers the time for which one revision was pending.
- `sayso.decision` is an answer. Its `sayso.decided_by` is `reviewer`, `policy`, `learned`, or `repeat` for the repeat
  of a rejected call.
- `sayso.claim` is the spending of the approval.
- `sayso.call` is the gate's own call, which passes `traceparent` on.

Each holds the request's id, revision and status, and the names of its requester, rule, route and tool, if the gate
knows that tool. Their parent is the caller's `traceparent` header, or `_meta.traceparent` on `/mcp`. An unsampled
parent gets no spans, and a request with no valid parent has a trace of its own.
"""

from collections.abc import Iterator
from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple

from sayso.traceparent import fields_of, written
from sayso_gate.model.change import Change
from sayso_gate.model.execution import CallState
from sayso_gate.model.lifecycle import Move
from sayso_gate.model.question import ASK_HUMAN
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.config import Config

REQUEST = "sayso.request"
WAIT = "sayso.wait"
DECISION = "sayso.decision"
CLAIM = "sayso.claim"
CALL = "sayso.call"

_SAMPLED = 1  # among a traceparent's flags
_DECISIONS = frozenset(
    {Move.VOTE, Move.APPROVE, Move.REJECT, Move.REPLAN, Move.EDIT, Move.REVOKE, Move.ANSWER, Move.DECLINE}
)

Facts = dict[str, str | int | None]


class Span(NamedTuple):
    name: str
    trace_id: int
    id: int
    parent_id: int | None
    start: datetime
    end: datetime
    attributes: dict[str, str | int]
    failed: bool


def spans_of(change: Change, config: Config, now: datetime) -> Iterator[Span]:
    before, request = change.before, change.after
    trace_id, parent_id, flags = _parent_of(request)
    if not flags & _SAMPLED:
        return
    common = _about(request, config)

    def span(name: str, start: datetime, facts: Facts, *, failed: bool = False) -> Span:
        own_id = _id_of(request, name) if name in (REQUEST, CALL) else _id_of(request, f"{name} {request.version}")
        attributes = {key: value for key, value in (common | facts).items() if value is not None}
        return Span(name, trace_id, own_id, None if own_id == parent_id else parent_id, start, now, attributes, failed)

    if before is None:
        yield span(REQUEST, request.created_at, {})
        if request.decided_by:  # a repeat of a rejected call is decided by the earlier answer
            verdict = Status.APPROVED if request.status is Status.CLAIMED else request.status
            yield span(DECISION, now, _decision(verdict, request.automatic or "repeat"))
    elif before.status is Status.PENDING and (request.status, request.revision) != (before.status, before.revision):
        yield span(WAIT, before.revised_at or before.created_at, {"sayso.revision": before.revision})
    for event in change.events:
        if event.kind in _DECISIONS:
            yield span(DECISION, now, _decision(event.kind, "reviewer"))
        elif event.kind == Move.CLAIM:
            yield span(CLAIM, now, {})
    if before and before.in_flight and not request.in_flight and (call := request.execution):
        facts: Facts = {"sayso.call.state": str(call.state), "http.response.status_code": call.status}
        failed = call.state is not CallState.ANSWERED or request.status is Status.FAILED
        yield span(CALL, call.started_at, facts, failed=failed)


def traceparent_of_call(request: Request) -> str:
    """It names the call's span, which is made only later. With no such span, the caller's is passed on as it came."""
    trace_id, parent_id, flags = _parent_of(request)
    return written(trace_id, _id_of(request, CALL) if flags & _SAMPLED else parent_id, flags)


def _parent_of(request: Request) -> tuple[int, int, int]:
    """The caller's span. A request that came with none is the root of its own trace."""
    if request.traceparent:
        return fields_of(request.traceparent)
    return _id_of(request, "trace", size=16), _id_of(request, REQUEST), _SAMPLED


def _id_of(request: Request, name: str, size: int = 8) -> int:
    """Not drawn at random, so that every replica finds the same one."""
    return int.from_bytes(blake2b(f"{request.id} {name}".encode(), digest_size=size).digest())


def _about(request: Request, config: Config) -> Facts:
    tool = request.brief.tool
    # Any other tool's name is the requester's own text.
    is_known = tool in config.all_tools or tool == ASK_HUMAN or request.brief.destination is not None
    return {
        "sayso.request.id": request.id,
        "sayso.batch.id": request.batch,
        "sayso.requester": request.requester,
        "sayso.tool": tool if is_known else None,
        "sayso.rule": request.rule,
        "sayso.route": request.route,
        "sayso.revision": request.revision,
        "sayso.status": str(request.status),
    }


def _decision(what: str, by: str) -> Facts:
    return {"sayso.decision": str(what), "sayso.decided_by": str(by)}
