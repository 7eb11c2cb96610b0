"""What a callback says, and how it waits in the outbox: encrypted, since its URL and metadata may be secrets."""

from base64 import b64decode, b64encode
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from sayso_gate.model.change import Job
from sayso_gate.model.errors import Invalid
from sayso_gate.model.keys import Keys
from sayso_gate.model.request import Contents, Request, Status
from sayso_gate.rules import callbacks
from sayso_gate.rules.config import Config

CALLBACK_JOB = "callback"


class Ending(Struct, frozen=True, kw_only=True):
    """How the wait for a request ended."""

    id: str
    status: Status
    approved: bool
    reason: str | None
    revision: int
    decided_by: tuple[str, ...]
    comment: str | None
    metadata: Any


class CallbackBody(Struct, frozen=True):
    """It only wakes the receiver, which must still claim."""

    type: Annotated[str, Meta(description="`request.` and the status.")]
    timestamp: datetime
    data: Ending


class Callback(Struct, frozen=True):
    id: str  # the same on every attempt
    requester: str
    url: str
    body: CallbackBody


def require_allowed(config: Config, requester: str, url: str) -> None:
    try:
        parsed = callbacks.parse(url)
    except ValueError as error:
        raise Invalid("bad_callback_url", f"callback.url: {error}.") from None
    settings = config.requesters.get(requester)
    if settings is None or not callbacks.is_under(parsed, settings.callback_urls):
        raise Invalid("callback_not_allowed", f"callback.url is under none of requesters.{requester}.callback_urls.")


def callback_jobs(keys: Keys, now: datetime, request: Request, contents: Contents | None) -> tuple[Job, ...]:
    """The job, if any, for a request that was waiting or is new. `contents` are from before any erasure."""
    if request.status is Status.PENDING or contents is None or contents.callback_url is None:
        return ()
    ending = Ending(
        id=request.id,
        status=request.status,
        approved=request.status is Status.APPROVED,
        reason=request.reason,
        revision=request.revision,
        decided_by=request.decided_by,
        comment=request.comment,
        metadata=contents.metadata,
    )
    body = CallbackBody(f"request.{request.status}", now, ending)
    callback = Callback(f"msg_{request.id}_{request.revision}", request.requester, contents.callback_url, body)
    encrypted = keys.cipher.encrypt(msgspec.json.encode(callback), CALLBACK_JOB)
    # A lane for each host and a flow for each URL, so that one that is slow or down holds up no other.
    lane = f"{CALLBACK_JOB}:{request.requester}:{callbacks.origin(callbacks.parse(callback.url))}"
    flow = keys.lookup_hash("callback", callback.url.partition("?")[0]).hex()[:16]
    payload = {"request_id": request.id, "sealed": b64encode(encrypted).decode()}
    return (Job(kind=CALLBACK_JOB, lane=lane, flow=flow, payload=payload),)


def callback_in(job: Job, keys: Keys) -> Callback | None:
    """None if its key has been retired."""
    plain = keys.cipher.decrypt(b64decode(job.payload["sealed"]), CALLBACK_JOB)
    return None if plain is None else msgspec.json.decode(plain, type=Callback)
