"""Reads what the database holds after a run. The SQL is the checker's own, so that it shares no fault with the gate."""

import asyncio
import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import asyncpg

from sayso_gate.engine.keyring import open_lookup_key
from sayso_gate.model.keys import DataKey
from sayso_storage.audit.content import decode_content
from sayso_storage.requests.detail import decrypt_detail

_SETTLE_SECONDS = 90
_UNFINISHED = """
    SELECT (SELECT count(*) FROM outbox) AS "deliveries in the outbox",
           (SELECT count(*) FROM folds) AS "folds of cards left open",
           (SELECT count(*) FROM audit_events WHERE position IS NULL) AS "unsealed audit events"
"""
_REQUESTS = "SELECT id, status, detail FROM requests"
_EVENTS = "SELECT request_id, kind, content FROM audit_events WHERE request_id IS NOT NULL ORDER BY id"
_SEALED_KEY = "SELECT sealed_lookup_key FROM keyring"
_POSTS = "SELECT request_id, message_id FROM card_messages"
_COUNTED_OPEN = "SELECT coalesce(sum(open), 0) FROM requester_loads"


@dataclass(frozen=True)
class Stored:
    id: str
    status: str
    events: list[dict[str, Any]]  # each with its `kind`
    posts: list[str | None]  # the ids of its cards' messages; None for a post whose fate the gate never learned


@dataclass(frozen=True)
class Evidence:
    requests: dict[int, list[Stored]]  # by order
    unfinished: dict[str, int]
    fsync: bool


async def gather_evidence(url: str, secret_key: bytes) -> Evidence:
    """Gives the gates some time to finish their background work first."""
    connection = await asyncpg.connect(url)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_SECONDS):
                while any((await connection.fetch(_UNFINISHED))[0]):  # noqa: ASYNC110 - nothing announces it
                    await asyncio.sleep(0.2)
        unfinished = dict((await connection.fetch(_UNFINISHED))[0])
        unfinished["requests counted as open"] = await connection.fetchval(_COUNTED_OPEN)
        key = DataKey(open_lookup_key(await connection.fetchval(_SEALED_KEY), [secret_key]) or b"")
        events, posts, requests = defaultdict(list), defaultdict(list), defaultdict(list)
        for request_id, kind, content in await connection.fetch(_EVENTS):
            events[request_id].append((decode_content(key, kind, request_id, content) or {}) | {"kind": kind})
        for request_id, message_id in await connection.fetch(_POSTS):
            posts[request_id].append(message_id)
        for request_id, status, detail in await connection.fetch(_REQUESTS):
            number = int(json.loads(decrypt_detail(key, request_id, detail))["brief"]["args"]["order"])
            requests[number].append(Stored(request_id, status, events[request_id], posts[request_id]))
        return Evidence(dict(requests), unfinished, await connection.fetchval("SHOW fsync") == "on")
    finally:
        await connection.close()
