"""A batch: requests that were made together. It has no record of its own, since its id names those of its items."""

import hashlib
from collections.abc import Iterable

from msgspec import Struct

from sayso_gate.model.request import Request
from sayso_gate.model.view import RequestView

MOST_ITEMS = 100


class BatchView(Struct, frozen=True, kw_only=True):
    """What one caller may read of a batch."""

    id: str
    digest: str  # of `items`
    summary: str | None
    workflow: str | None  # if all items have the same
    items: list[RequestView]


def batch_id(request_id: str) -> str:
    """A fresh request id, made into a batch's. Its last byte is no position, so no item has it."""
    return f"{request_id[:-2]}ff"


def item_id(batch: str, position: int) -> str:
    return f"{batch[:-2]}{position:02x}"


def item_ids(batch: str) -> list[str]:
    """Every id that an item of it could have. There are none if this cannot be the id of a batch."""
    return [item_id(batch, position) for position in range(MOST_ITEMS)] if batch == batch_id(batch) else []


def digest_of(items: Iterable[Request | RequestView]) -> str:
    """Covers the current revision of each, in any order. A decision or a claim leaves it as it is."""
    return digest_of_digests(item.digest for item in items)


def digest_of_digests(digests: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(["batch", *sorted(digests)]).encode()).hexdigest()
