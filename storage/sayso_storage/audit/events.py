"""Appends to the audit trail an event that belongs to no transition."""

from datetime import datetime
from typing import Any

import asyncpg

from sayso_gate.model.change import Event
from sayso_gate.model.json import to_json
from sayso_storage.db.database import Database


async def append(database: "Database | asyncpg.Connection[Any]", event: Event, at: datetime) -> None:
    """A refused tap, for example. A transition commits its own events."""
    await database.fetch(
        "INSERT INTO audit_events (at, kind, request_id, content) VALUES ($1, $2, $3, $4)",
        at,
        event.kind,
        event.request_id,
        to_json(event.content),
    )
