"""The routes under /v1/batches."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import replace

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import LONGEST_WAIT_SECONDS, Body, Label, Name, NewRequest, Remark, ShortBatch, WaitQuery
from sayso_gate.api.requests import as_asked, idempotency_key
from sayso_gate.model.batch import MOST_ITEMS, BatchView, digest_of
from sayso_gate.model.errors import Invalid
from sayso_gate.model.request import Request, Verb
from sayso_gate.rules.transitions.decide import Decision

_ONLY_ALONE = ("claim_key", "rejoin", "lease")


class NewItem(NewRequest, frozen=True):
    key: Annotated[str, Meta(min_length=1, max_length=8000)] | None = None  # as a lone request's Idempotency-Key
    runner: Literal["requester", "gate"] | None = None  # as a lone request's Sayso-Runner


class NewBatch(Body, frozen=True):
    items: Annotated[list[NewItem], Meta(description=f"1 to {MOST_ITEMS}, without {', '.join(_ONLY_ALONE)}.")]
    summary: Remark | None = None
    workflow: Label | None = None  # of the items that name none


class NewBatchDecision(Body, frozen=True):
    verb: Literal["approve", "reject"]
    digest: Name
    but: Annotated[list[Name], Meta(max_length=MOST_ITEMS)] | None = field(default=None, name="except")
    comment: Remark | None = None


async def create_batch(call: ApiCall, body: NewBatch) -> BatchView | ShortBatch:
    """Ask for many actions at once. All are stored, or none. A repeated Idempotency-Key gives 200 and that batch."""
    for position, item in enumerate(body.items):
        if name := next((name for name in _ONLY_ALONE if getattr(item, name)), None):
            raise Invalid("invalid", f"items[{position}]: `{name}` is only for a request that is sent alone.")
    asked = [as_asked(call, replace(item, workflow=item.workflow or body.workflow), item.runner) for item in body.items]
    keys = [item.key for item in body.items]
    items, new = await call.services.batches.submit(asked, body.summary, idempotency_key(call), keys)
    for request in items:
        call.services.agents.asked(request)
    call.status = 201 if new else 200
    return await _preferred_view(call, items)


async def read_batch(call: ApiCall, query: WaitQuery) -> BatchView:
    """Read a batch, waiting up to `wait` seconds (60 at most) while an item is pending."""
    return await call.services.batches.get(call.caller, call.id, min(query.wait, LONGEST_WAIT_SECONDS))


async def decide_batch(call: ApiCall, body: NewBatchDecision) -> BatchView | ShortBatch:
    """Approve or reject the pending items that you may decide, leaving those in `except` pending."""
    decision = Decision(
        reviewer=call.caller.name,
        verb=Verb(body.verb),
        digest=body.digest,
        comment=body.comment,
        channel="api",
        key_hash=call.caller.key_hash,
    )
    items = await call.services.batches.decide(call.id, decision, but=body.but or ())
    return await _preferred_view(call, items)


async def _preferred_view(call: ApiCall, items: Sequence[Request]) -> BatchView | ShortBatch:
    if call.is_minimal:
        return ShortBatch(items[0].batch or "", digest_of(items), [await call.minimal_view(item) for item in items])
    return await call.services.batches.view_for(call.caller, items)


ENDPOINTS = (
    Endpoint("POST", "/v1/batches", create_batch, NewBatch, "requester", creates=True, shortens=True),
    Endpoint("GET", "/v1/batches/{id}", read_batch, WaitQuery),
    Endpoint("POST", "/v1/batches/{id}/decisions", decide_batch, NewBatchDecision, "reviewer", shortens=True),
)
