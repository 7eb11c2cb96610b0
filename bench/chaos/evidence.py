"""Gathers what a run has left behind. The SQL is the checker's own, so that it shares no fault with the gate."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import asyncpg

from bench.chaos.cluster import Cluster
from sayso_bot.demo.standins.chat import ChatMessage
from sayso_bot.demo.standins.payments import Received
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
_EVENTS = "SELECT request_id, kind, content FROM audit_events ORDER BY id"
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
    history: Sequence[str] = ()  # every event and every request's record, decrypted


@dataclass(frozen=True)
class Traces:
    """What the gates have left outside the database."""

    messages: Sequence[ChatMessage] = ()
    said_in_chats: Sequence[str] = ()  # files, and private answers to taps
    calls: Sequence[Received] = ()
    callbacks: Sequence[Received] = ()
    logs: Sequence[str] = ()


def gather_traces(cluster: Cluster) -> Traces:
    chats = cluster.chats.values()
    files = [file.content.decode(errors="replace") for chat in chats for file in chat.files]
    return Traces(
        [message for chat in chats for message in chat.messages],
        files + [words for chat in chats for user in chat.users for words in chat.told(user)],
        cluster.policy.upstream.received,
        cluster.policy.receiver.received,
        [gate.output for gate in cluster.gates],
    )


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
        history = [repr(each) for each in events.values()]
        for request_id, status, detail in await connection.fetch(_REQUESTS):
            history.append(decrypt_detail(key, request_id, detail).decode())
            number = _order_in(json.loads(history[-1])["brief"]["args"])
            requests[number].append(Stored(request_id, status, events[request_id], posts[request_id]))
        return Evidence(dict(requests), unfinished, await connection.fetchval("SHOW fsync") == "on", history)
    finally:
        await connection.close()


def _order_in(args: dict[str, Any]) -> int:
    """A question names it in its text."""
    return int(args["order"] if "order" in args else re.findall(r"order (\d+)", repr(args))[0])
