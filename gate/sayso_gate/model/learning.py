"""The records that learning rests on."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from msgspec import Struct

EVERYONE = "*"  # in place of a reviewer, on what the operator has chosen for all


RECENT_DECISIONS = 50  # of a pattern; older ones no longer count

NOBODY = ""  # in place of a reviewer, on a refusal that is off their record but still locks its pattern

ID_BYTES = 6


def id_of(key: bytes) -> str:
    """A pattern's short id."""
    return key[:ID_BYTES].hex()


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
    action: str | None = None  # in listings: the request's command or arguments, as history keeps them


class EntryKind(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"  # a replan or a revocation too
    EDITED = "edited"
    GRANTED = "granted"
    KEEP_ASKING = "keep_asking"


class PatternEntry(Struct, frozen=True, kw_only=True):
    """What one person has said about one pattern."""

    key: bytes
    kind: EntryKind
    at: datetime
    reviewer: str
    name: str
    family: str | None = None
    tool: str | None = None
    requester: str | None = None
    workspace: str | None = None
    request_id: str | None = None
    amount: Decimal | None = None
    workflow: str | None = None  # of a grant for one run
    until: datetime | None = None
    signature: bytes | None = None  # of a grant
    flags: tuple[str, ...] = ()  # that a command's grant allows, beyond the harmless ones
    runs_code: bool = False  # of a command's grant

    @property
    def id(self) -> str:
        """Tells a grant from the others on its pattern. A renewal leaves it as it is."""
        return id_of(hashlib.sha256(f"{self.reviewer} {self.at.timestamp()} {self.request_id}".encode()).digest())

    @property
    def is_standing_grant(self) -> bool:
        """One for every workflow, which lapses unless it is used."""
        return self.kind is EntryKind.GRANTED and self.workflow is None and self.until is not None


Entries = Mapping[bytes, Sequence[PatternEntry]]  # by key, oldest first
