"""The trail as flat rows, each of which can be read without the others."""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from sayso_storage.audit_snapshot import snapshot
from sayso_storage.database import Database
from sayso_storage.errors import StorageError
from sayso_storage.records import Json

_PEOPLE = ("reviewer", "platform_id", "on_behalf_of", "requester")
_decode = msgspec.json.Decoder(Json).decode


@dataclass(frozen=True, kw_only=True)
class Filter:
    """`since` is included and `until` is not. Names match in any letter case."""

    since: datetime | None = None
    until: datetime | None = None
    tool: str | None = None
    person: str | None = None
    workflow: str | None = None

    def admits(self, row: Json) -> bool:
        return (
            _among(self.tool, row.get("tool"))
            and _among(self.workflow, row.get("workflow"))
            and _among(self.person, *map(row.get, _PEOPLE), *row.get("decided_by", ()))
        )


async def export(database: Database, wanted: Filter) -> AsyncGenerator[Json, None]:
    """Oldest first."""
    async with snapshot(database) as trail:
        async for event in trail.events(wanted.since, wanted.until):
            try:
                row = _row(dict(event))
            except msgspec.DecodeError:
                raise StorageError(f"Event {event['id']} cannot be read. Run `sayso audit verify`.") from None
            if wanted.admits(row):
                yield row


def _row(event: Mapping[str, Any]) -> Json:
    row = {name: event[name] for name in ("id", "position", "at", "kind", "request_id")}
    if event["content"] is None:
        return row | {"erased": True}
    content = _decode(event["content"])
    content.pop("brief", None)
    row |= content | row
    if on_behalf_of := _decode(event["first_revision"] or "{}").get("on_behalf_of"):
        row["on_behalf_of"] = on_behalf_of
    revision = _decode(event["latest_revision"] or "{}")
    if "brief" in revision and revision.get("digest") == content.get("digest"):
        brief = revision["brief"]
        texts = brief.pop("texts", {})
        row |= brief | texts
    return row


def _among(wanted: str | None, *names: str | None) -> bool:
    return wanted is None or wanted.strip().casefold() in (name.casefold() for name in names if name)
