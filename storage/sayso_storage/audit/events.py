"""Appends to the audit trail an event that belongs to no transition."""

from datetime import datetime
from typing import Any

import asyncpg

from sayso_gate.model.change import Event
from sayso_gate.model.keys import DataKey
from sayso_storage.audit.content import encode_content
from sayso_storage.db.database import Database

_APPEND = "INSERT INTO audit_events (at, kind, request_id, content) VALUES ($1, $2, $3, $4) RETURNING id"


async def append(database: Database, event: Event, at: datetime) -> int:
    """A refused tap, for example. A transition commits its own events. Returns the event's id."""
    content = encode_content(database.data_key, event)
    [(event_id,)] = await database.fetch(_APPEND, at, event.kind, event.request_id, content)
    return int(event_id)


async def append_within(connection: "asyncpg.Connection[Any]", key: DataKey, event: Event, at: datetime) -> None:
    """As part of the connection's transaction."""
    await connection.execute(_APPEND, at, event.kind, event.request_id, encode_content(key, event))
