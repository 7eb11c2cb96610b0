"""The routes under /v1/requests."""

import asyncio
from typing import cast

import msgspec
from msgspec.structs import asdict

from sayso_gate.api.body import MIB, as_model
from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import (
    LONGEST_WAIT_SECONDS,
    Called,
    Claimed,
    ListQuery,
    NewClaim,
    NewDecision,
    NewRequest,
    NewRevision,
    Outcome,
    Page,
    ShortCalled,
    ShortClaimed,
    ShortSubmitted,
    Submitted,
    WaitQuery,
)
from sayso_gate.engine.workers import SMALL_BYTES
from sayso_gate.model.errors import Invalid
from sayso_gate.model.lifecycle import Move
from sayso_gate.model.request import Contents, Status
from sayso_gate.model.view import RequestView, ShortRequest
from sayso_gate.rules import receipts
from sayso_gate.rules.transitions.claim import Claim, won_at_birth
from sayso_gate.rules.transitions.create import Asked
from sayso_gate.rules.transitions.decide import Decision
from sayso_gate.rules.transitions.revise import Revision

WAITER_HEADER = "Sayso-Waiter"
FULL_PAGE_BYTES = 32 * MIB
RUNNER_HEADER = "Sayso-Runner"
DISK_CHECKS_HEADER = "Sayso-Disk-Checks"


async def create_request(call: ApiCall, body: NewRequest) -> Submitted | ShortSubmitted:
    """Ask. A repeated Idempotency-Key gives 200 and that request as it is now."""
    asked = as_asked(call, body)
    submitting = call.services.submissions.submit(asked, idempotency_key(call))
    request, new = await call.services.waiter_leases.with_first(submitting, asked, body.lease)
    call.services.agents.asked(request)
    call.status = 201 if new else 200
    services, view = call.services, asdict(await call.preferred_view(request))
    answer = ShortSubmitted if call.is_minimal else Submitted
    if body.claim_key and won_at_birth(services.rights.context(), request, body.claim_key):
        released = receipts.released(services.rights.config, request)
        return answer(**view, receipt=receipts.issue(services.keys, request), credentials=released)
    return answer(**view)


async def read_request(call: ApiCall, query: WaitQuery) -> RequestView | ShortRequest:
    """Read a request, waiting up to `wait` seconds (60 at most) while it is pending."""
    seconds = min(query.wait, LONGEST_WAIT_SECONDS)
    request = await call.services.reader.wait(call.caller, call.id, seconds, call.services.epochs.confirm)
    return await call.preferred_view(request)


async def list_requests(call: ApiCall, query: ListQuery) -> Page:
    """List requests, newest first. Pass `next` as `after` for the following page."""
    statuses = [query.status] if query.status else list(Status)
    page = call.services.reader.page_of_unknown_outcomes if query.outcome else call.services.reader.page
    requests, following = await page(call.caller, statuses, query.limit, query.after)
    items: list[msgspec.Raw] = []  # each is encoded by itself, so that only one is ever held parsed
    size = paused_at = 0
    for outline in requests:
        if request := await call.services.reader.whole(outline):
            items.append(msgspec.Raw(msgspec.json.encode(await call.view(request))))
            size += len(items[-1])
        if size > FULL_PAGE_BYTES and outline is not requests[-1]:
            following = outline.id
            break
        if size > paused_at + SMALL_BYTES:  # many small ones add up, so let other calls through
            paused_at = size
            await asyncio.sleep(0)
    return Page(cast(list[RequestView], items), following)


async def claim_request(call: ApiCall, body: NewClaim) -> Claimed | ShortClaimed:
    """Spend an approval, first waiting up to `wait` seconds (60 at most) for it. Run the action only after a 200."""
    attempt = Claim(revision=body.revision, action_digest=body.action_digest, claim_key=body.claim_key)
    if (seconds := _wait_of(call)) is None:
        request = await call.services.claims.claim(call.caller, call.id, attempt)
    else:
        request = await call.services.claims.claim_when_approved(call.caller, call.id, attempt, seconds)
    released = receipts.released(call.services.rights.config, request)
    receipt = receipts.issue(call.services.keys, request)
    if call.is_minimal:
        return ShortClaimed(await call.minimal_view(request), receipt, released)
    return Claimed(await call.view(request), receipt, released)


async def execute_request(call: ApiCall) -> Called | ShortCalled:
    """Have the gate make the approved call, first waiting up to `wait` seconds (60 at most) for it. Safe to repeat."""
    done = await call.services.calls.execute(call.caller, call.id, _wait_of(call) or 0)
    receipt = receipts.issue(call.services.keys, done.request)
    if call.is_minimal:
        return ShortCalled(await call.minimal_view(done.request), receipt, done.result)
    return Called(await call.view(done.request), receipt, done.result)


async def revise_request(call: ApiCall, body: NewRevision) -> RequestView:
    """Replace a pending or stale request with its next revision. Reviewers are asked again, and shown the change."""
    revision = Revision(replaces=body.revision, action=body.action, texts=body.texts, attachments=body.attachments)
    return await call.view(await call.services.submissions.revise(call.caller, call.id, revision))


async def withdraw_request(call: ApiCall) -> RequestView:
    """Take back an open request. With Sayso-Waiter, only that waiter leaves, unless it is the last."""
    waiter = call.http.headers.get(WAITER_HEADER)
    return await call.view(await call.services.submissions.withdraw(call.caller, call.id, waiter))


async def report_outcome(call: ApiCall, body: Outcome) -> RequestView | ShortRequest:
    """Say how a claimed action went."""
    return await call.preferred_view(await call.services.claims.report(call.caller, call.id, body.ok, body.note))


async def decide_request(call: ApiCall, body: NewDecision) -> RequestView | ShortRequest:
    """Answer as a reviewer, naming the digest of what was read."""
    decision = Decision(
        reviewer=call.caller.name,
        verb=body.verb,
        digest=body.digest,
        comment=body.comment,
        args=body.args,
        channel="api",
        key_hash=call.caller.key_hash,
    )
    return await call.preferred_view(await call.services.decisions.decide(call.id, decision))


async def reveal_request(call: ApiCall) -> RequestView:
    """Read a request without the masks that are guesses. Each call is audited."""
    _, view = await call.services.reveals.reveal(call.caller, call.id, "api")
    return view


def as_asked(call: ApiCall, body: NewRequest, runner: str | None = None) -> Asked:
    contents = Contents(
        action=body.action,
        texts=body.texts,
        attachments=body.attachments or {},
        metadata=body.metadata,
        callback_url=body.callback.url if body.callback else None,
    )
    return Asked(
        caller=call.caller,
        contents=contents,
        workflow=body.workflow,
        agent=body.agent.record if body.agent else None,
        on_behalf_of=body.on_behalf_of,
        risk=body.risk,
        rejoin=body.rejoin,
        subagent=body.subagent,
        prompt_may_follow=body.prompt_may_follow,
        expires_in=body.expires_in,
        claim_key=body.claim_key,
        waiter=call.http.headers.get(WAITER_HEADER),
        runner=runner or call.http.headers.get(RUNNER_HEADER, "").strip().lower() or None,
        checks_disk=call.http.headers.get(DISK_CHECKS_HEADER) == "1",
        traceparent=call.traceparent,
    )


def _wait_of(call: ApiCall) -> float | None:
    wait = call.http.query.get("wait")
    return min(as_model({"wait": wait}, WaitQuery, strict=False).wait, LONGEST_WAIT_SECONDS) if wait else None


def idempotency_key(call: ApiCall) -> str | None:
    header = call.http.headers.get("Idempotency-Key")
    if header is None:
        return None
    key = header.strip().removeprefix('"').removesuffix('"')
    if not key or not key.isprintable():
        raise Invalid("bad_idempotency_key", "Idempotency-Key must be printable text, and not empty.")
    return key


ENDPOINTS = (  # the router tries them in this order, so the busiest come first
    Endpoint("POST", "/v1/requests", create_request, NewRequest, "requester", creates=True, shortens=True),
    Endpoint("GET", "/v1/requests", list_requests, ListQuery),
    Endpoint("GET", "/v1/requests/{id}", read_request, WaitQuery, shortens=True),
    Endpoint("POST", "/v1/requests/{id}/claim", claim_request, NewClaim, "requester", Move.CLAIM, shortens=True),
    Endpoint(
        "POST", "/v1/requests/{id}/decisions", decide_request, NewDecision, "reviewer", Move.APPROVE, shortens=True
    ),
    Endpoint("POST", "/v1/requests/{id}/execute", execute_request, None, "requester", Move.CLAIM, shortens=True),
    Endpoint("POST", "/v1/requests/{id}/reveal", reveal_request, None, "reviewer"),
    Endpoint("POST", "/v1/requests/{id}/revise", revise_request, NewRevision, "requester", Move.REVISE),
    Endpoint("POST", "/v1/requests/{id}/withdraw", withdraw_request, None, "requester"),
    Endpoint("POST", "/v1/requests/{id}/outcome", report_outcome, Outcome, "requester", Move.SUCCEED, shortens=True),
)
