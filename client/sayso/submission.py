"""A new request or revision, checked and frozen into the bytes that every retry sends."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from sayso.digest import action_digest, canonical
from sayso.errors import InvalidRequest
from sayso.records import Json

MAX_BODY_BYTES = 4 * 1024 * 1024
MAX_BATCH_ITEMS = 100
_ACTION_DETAILS = ("target", "preconditions", "workspace", "repository")


class Submission(NamedTuple):
    body: bytes
    headers: dict[str, str]
    canonical_action: bytes


def random_key() -> str:
    return os.urandom(16).hex()


def prepare(
    tool: str,
    args: Mapping[str, Any],
    key: str | None,
    details: Json,
    *,
    runner: Literal["requester", "gate"] | None = None,
) -> Submission:
    """With a `runner`, the gate refuses a tool that the other side runs, before anyone is asked."""
    headers = key_header(key)
    action = updated({"tool": tool, "args": dict(args)}, details)
    given = {name: value for name, value in details.items() if value is not None and name not in _ACTION_DETAILS}
    waiter = given.pop("waiter", None)
    if "callback" in given:
        given["callback"] = {"url": given["callback"]}
    with _as_json():
        canonical_action = canonical(action)
    body = encoded({"action": action, **given})
    headers |= waiter_header(waiter)
    if runner:
        headers["Sayso-Runner"] = runner
    if runner != "gate":  # Only a claim checks the disk.
        headers["Sayso-Disk-Checks"] = "1"
    return Submission(body, headers, canonical_action)


def bundle(
    items: Sequence[tuple[Submission, bool]], key: str | None, waiter: str, texts: Json
) -> tuple[bytes, dict[str, str]]:
    """The body and headers of a batch. Each item comes with whether its own key is to name it."""
    if not 1 <= len(items) <= MAX_BATCH_ITEMS:
        raise InvalidRequest(f"A batch holds 1 to {MAX_BATCH_ITEMS} items, and this one has {len(items)}.")
    described = [_as_item(item, is_named) for item, is_named in items]
    common = set.intersection(*(set(item.headers.items()) for item, _ in items))
    return encoded({"items": described, **texts}), dict(common) | key_header(key) | waiter_header(waiter)


def _as_item(item: Submission, is_named: bool) -> Json:
    """Items share the batch's headers, so those that may differ become fields."""
    fields: Json = json.loads(item.body)
    if is_named:
        fields["key"] = item.headers["Idempotency-Key"]
    if runner := item.headers.get("Sayso-Runner"):
        fields["runner"] = runner
    return fields


def encoded(fields: Json) -> bytes:
    with _as_json():
        body = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()
    if len(body) > MAX_BODY_BYTES:
        raise InvalidRequest(f"The request takes {len(body):,} bytes, and the gate accepts 4 MiB at most.")
    return body


def key_header(key: str | None) -> dict[str, str]:
    """Without a key of the caller's, a random one makes the retries harmless."""
    if key is not None and not key.strip():
        # Most likely an unset variable. Taking it as "no key" would let a repeat run twice.
        raise InvalidRequest("The key that names the request is empty.")
    with _as_json():
        return {"Idempotency-Key": random_key() if key is None else quote(key, safe="/:@=+,")}


def waiter_header(waiter: str | None) -> dict[str, str]:
    return {"Sayso-Waiter": quote(waiter, safe="/")} if waiter else {}


def updated(action: Json, details: Json) -> Json:
    """`action` with those of the details that are part of it. None takes one out."""
    merged = action | {name: details[name] for name in _ACTION_DETAILS if name in details}
    return {name: value for name, value in merged.items() if value is not None}


def digest_to_claim(action: Json) -> str:
    with _as_json():
        return action_digest(action)


@contextmanager
def _as_json() -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError:
        raise InvalidRequest("The request holds text that is not valid UTF-8.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidRequest(f"The request cannot be written as JSON: {error}") from None
