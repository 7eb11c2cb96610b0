"""The records that learning rests on. Their fields stand in the order of `decision_write` and `mark_write`."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

EVERYONE = "*"  # in place of a reviewer, on what the operator has chosen for all


class DecisionRecord(Struct, frozen=True, kw_only=True):
    """One answer of one person."""

    at: datetime
    request_id: str
    reviewer: str
    requester: str
    workflow: str | None
    tool: str
    verb: str
    comment: str | None
    seconds: float
    high_risk: bool


class MarkKind(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"  # a replan too
    EDITED = "edited"
    GRANTED = "granted"
    KEEP_ASKING = "keep_asking"


class Mark(Struct, frozen=True, kw_only=True):
    """What one person has said about one pattern."""

    key: bytes
    kind: MarkKind
    at: datetime
    reviewer: str
    name: str
    family: str | None = None
    tool: str | None = None
    requester: str | None = None
    workspace: str | None = None
    request_id: str | None = None
    amount: float | None = None
    workflow: str | None = None  # of a grant for one run
    until: datetime | None = None
    signature: bytes | None = None  # of a grant
