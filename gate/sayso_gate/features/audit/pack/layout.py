"""What a pack's files hold, for both its writer and its reader.

- `events.jsonl` has a `PackedEvent` a line: the period's events, all others of those requests, and later records of
  erasures and gaps. Each has the export's fields that it recorded under `content`.
- `policies.jsonl` has each policy that the events name. One from before policies were kept is null.
- `proof.jsonl` has a `Batch` a line. They are an unbroken run of the chain (see `audit/chain.py`), from an event
  before the period to one after it, or to the trail's ends. Of other events in that run, a pack shows only the link.
- `manifest.json` is a `Manifest`, with the size and hash of each file above, the report and the rows.
- `manifest.sig` signs `MANIFEST_DOMAIN` and the manifest's bytes, with a key from the gate's `jwks.json`.
- The zip's comment signs `ARCHIVE_DOMAIN` and the SHA-256 of every byte before the comment. The same files, zipped
  anew by another program with nothing around them, pass with a note.

A pack is valid if the signatures and hashes hold, the chain is unbroken, and each event of the period fits its
commitment or is accounted for by a sealed erasure.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta, Raw, Struct

from sayso_storage.audit.chain import Seal

FORMAT = 1

REPORT = "report.html"
REQUESTS = "requests.csv"
EVENTS = "events.jsonl"
POLICIES = "policies.jsonl"
CHAIN = "proof.jsonl"
MANIFEST = "manifest.json"
SIGNATURE = "manifest.sig"

# The same key signs receipts. Their signed text starts with base64url JSON, so neither can pass for the other.
MANIFEST_DOMAIN = b"sayso audit pack: manifest\0"
ARCHIVE_DOMAIN = b"sayso audit pack: archive\0"
SIGNATURE_BYTES = 128  # Ed25519, in hexadecimal

_POSTGRES_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)

Time = Annotated[datetime, Meta(tz=True)]
Number = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Progress = Callable[[str], None]  # is told what the work has come to


class PackError(Exception):
    """A pack cannot be made, or proves nothing."""


class Period(Struct, frozen=True):
    """`since` is included and `until` is not."""

    since: Time | None = None
    until: Time | None = None

    def starts_after(self, moment: datetime) -> bool:
        return self.since is not None and moment < self.since

    def is_over_at(self, moment: datetime) -> bool:
        return self.until is not None and moment >= self.until

    def holds(self, moment: datetime) -> bool:
        return not (self.starts_after(moment) or self.is_over_at(moment))


class File(Struct, frozen=True):
    size: Number
    sha256: str


class Manifest(Struct, frozen=True, kw_only=True):
    format: int
    kid: str  # of the published key that signs it
    made_at: Time
    period: Period
    requests: Number
    events: Number  # in the period
    erased: Number  # of those, wholly or in part
    unsealed: Number  # events of the period that the pack lacks, since no seal covered them yet
    gaps: Number  # restores and rewinds since the period began
    trail_end: Number  # the last sealed position
    seal_before: Seal | None  # the one that the run follows; none at the start of the trail
    seal_keys: list[bytes]  # the gate does not publish these, so the manifest vouches for them
    files: dict[str, File]

    @property
    def span(self) -> str:
        start = clock_time(self.period.since) if self.period.since else "the start of the trail"
        end = f" until {clock_time(self.period.until)}" if self.period.until else ""
        so_far = "" if self.period.is_over_at(self.made_at) else f", as recorded by {clock_time(self.made_at)}"
        return f"from {start}{end}{so_far}"


class Link(Struct, frozen=True, array_like=True):
    """What the chain holds of an event, in the order in which a seal hashes it."""

    position: Number
    id: Number
    at: bytes
    kind: str
    request_id: str | None
    commitment: bytes | None


class Batch(Struct, frozen=True):
    """A line of the chain. Past the run, a seal has no links: it only leads on to one that a known key signed."""

    seal: Seal
    links: list[Link]


class PackedEvent(Struct, frozen=True, omit_defaults=True):
    position: Number
    id: Number
    at: Time
    kind: str
    request_id: str | None
    content: Raw = Raw()  # the very bytes that were committed to; empty once erased
    salt: bytes = b""
    erased_by: Number | None = None  # with content, that is the successor
    accounts_for: tuple[Number, ...] = ()  # on the record of an erasure: the pack's events that it erased


def time_of(at: bytes) -> datetime:
    """A link's time is in Postgres's binary form, which reaches further than Python's."""
    microseconds = int.from_bytes(at, signed=True)
    with suppress(OverflowError):
        return _POSTGRES_EPOCH + timedelta(microseconds=microseconds)
    return datetime.max.replace(tzinfo=UTC) if microseconds > 0 else datetime.min.replace(tzinfo=UTC)


def clock_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
