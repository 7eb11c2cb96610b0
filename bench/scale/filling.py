"""Fills a database with copies of requests that went through a real gate, each with its events and its decision.

A copy has its own id, keys and ciphertext, so the gate can read, decide and claim it. Its events are numbered as if
sealed, but no seal covers them: `sayso audit verify` would refuse this trail.
"""

import asyncio
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import asyncpg
from msgspec.structs import astuple, replace

from bench.cycles import ARGS
from bench.scale.site import REQUESTERS, open_site
from sayso import AsyncGate
from sayso_gate.features.audit.chain import START, Signer
from sayso_gate.features.audit.head import HEAD_FILE
from sayso_gate.services import Services
from sayso_storage.audit.content import decrypt_content, encrypt_content
from sayso_storage.embedded import embedded_postgres
from sayso_storage.learning_rows import decrypt_decision, encrypt_decision
from sayso_storage.requests.detail import decrypt_detail, encrypt_detail

# Ten finished to one pending, so the pending rows lie scattered over the whole table.
_FATES = (*["approve"] * 6, "reject", "reject", "replan", "withdraw", "pending")
_HISTORY_MICROSECONDS = 30 * 86_400 * 10**6

# With these, rows that go into a table emptied in the same transaction skip the write-ahead log.
_WHILE_LOADING = {"wal_level": "minimal", "max_wal_senders": "0", "maintenance_work_mem": "512MB", "autovacuum": "off"}

# `copies` has a row for each row to make: its table, its request, its original's id, and its encrypted columns.
_COPIES = {
    "requests": """
        SELECT c.id, requester, version, status, route, stage, workflow_hash, action_hash,
               sha256(idempotency_hash || c.id::bytea), sha256(rejoin_hash || c.id::bytea), due_at, changed_at,
               c.content, c.sealed, created_at, reason, automatic, tool, risky
        FROM copies c JOIN originals o ON o.id = c.original AND c.name = 'requests'""",
    "audit_events": """
        OVERRIDING SYSTEM VALUE
        SELECT row_number() OVER (), at, kind, c.id, c.content, commitment, row_number() OVER ()
        FROM copies c JOIN originals o ON o.id::text = c.original AND c.name = 'audit_events'""",
    "decisions": """
        OVERRIDING SYSTEM VALUE
        SELECT row_number() OVER (), at, c.id, reviewer, requester, tool, verb, c.content, seconds, high_risk
        FROM copies c JOIN originals o ON o.id::text = c.original AND c.name = 'decisions'""",
}
_ORIGINALS = """
SELECT id, detail, sealed,
       ARRAY(SELECT (id::text, kind, content) FROM audit_events WHERE request_id = r.id ORDER BY id) AS events,
       ARRAY(SELECT (id::text, content) FROM decisions WHERE request_id = r.id) AS decisions
FROM requests r ORDER BY id
"""
_INDEXES = """
SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
WHERE indrelid = $1::text::regclass AND NOT indisprimary
"""
_SETTLE = """
DROP TABLE copies;
TRUNCATE audit_seals;
SELECT setval(pg_get_serial_sequence('audit_events', 'id'), (SELECT max(id) FROM audit_events));
SELECT setval(pg_get_serial_sequence('decisions', 'id'), (SELECT max(id) FROM decisions));
UPDATE requester_loads load
SET open = (SELECT count(*) FROM requests r WHERE r.status = 'pending' AND r.requester = load.requester);
UPDATE queues q SET waiting = (SELECT count(*) FROM requests r WHERE r.status = 'pending'
    AND (r.requester, r.route, r.stage, r.tool, r.risky) = (q.requester, q.route, q.stage, q.tool, q.risky));
"""


async def fill(home: Path, pending: int) -> None:
    async with open_site(home) as site:
        for requester in REQUESTERS:
            await _make_originals(site.gate.url, requester)
        for name, value in _WHILE_LOADING.items():
            await site.services.database.fetch(f"ALTER SYSTEM SET {name} = '{value}'")
    (home / HEAD_FILE).unlink()
    async with embedded_postgres(home / "postgres") as url, asyncpg.create_pool(url, min_size=1) as pool:
        originals = await pool.fetch(_ORIGINALS)
        await pool.execute(
            'CREATE UNLOGGED TABLE copies (name text, id text, original text COLLATE "C", content bytea, sealed bytea)'
        )
        await pool.copy_records_to_table("copies", records=_copies(site.services, originals, pending * len(_FATES)))
        await pool.execute("ANALYZE copies")
        await asyncio.gather(*(_copy_table(pool, table) for table in _COPIES))
        await pool.execute(_SETTLE)
        end = replace(START, position=await pool.fetchval("SELECT max(position) FROM audit_events"))
        seal = Signer(site.services.keys).seal(end, [])
        await pool.execute("INSERT INTO audit_seals VALUES ($1, $2, $3, $4)", *astuple(seal))
        await pool.execute("ALTER SYSTEM RESET ALL")


async def _make_originals(url: str, name: str) -> None:
    async with AsyncGate(url, f"{name}-requester-key") as requester, AsyncGate(url, "bench-reviewer-key") as reviewer:
        for number, fate in enumerate(_FATES):
            request = await requester.submit("refund", ARGS | {"order": f"{name}-{number}"})
            if fate == "withdraw":
                await requester.withdraw(request)
            elif fate != "pending":
                await reviewer.decide(request, fate, digest=request.digest, comment="Checked against the order.")
            if fate == "approve":
                await requester.claim(request.id)
                await requester.report(request, ok=True)


def _copies(services: Services, originals: Sequence[asyncpg.Record], count: int) -> Iterator[tuple[object, ...]]:
    cipher, key = services.keys.cipher, services.database.data_key
    start = time.time_ns() // 1000 - _HISTORY_MICROSECONDS
    for number, (old, detail, sealed, events, decisions) in enumerate(islice(cycle(originals), count)):
        new = f"{start + number * _HISTORY_MICROSECONDS // count:013x}{number:07x}"
        record = decrypt_detail(key, old, detail).replace(old.encode(), new.encode())
        contents = cipher.decrypt(sealed, old) or b""
        yield "requests", new, old, encrypt_detail(key, new, record), cipher.encrypt(contents, new)
        for row_id, kind, content in events:
            salted = decrypt_content(key, kind, old, content) or b""
            yield "audit_events", new, row_id, encrypt_content(key, kind, new, salted), None
        for row_id, content in decisions:
            yield "decisions", new, row_id, encrypt_decision(key, new, decrypt_decision(key, old, content)), None


async def _copy_table(pool: "asyncpg.Pool[asyncpg.Record]", table: str) -> None:
    async with pool.acquire() as connection:
        async with connection.transaction():
            await connection.execute(f"CREATE TEMPORARY TABLE originals ON COMMIT DROP AS TABLE {table}")
            await connection.execute(f"ANALYZE originals; TRUNCATE {table} CASCADE")
            indexes = await connection.fetch(_INDEXES, table)
            await connection.execute(";".join(f"DROP INDEX {name}" for name, _ in indexes))
            await connection.execute(f"INSERT INTO {table} {_COPIES[table]}")
            await connection.execute(";".join(definition for _, definition in indexes))
        await connection.execute(f"VACUUM ANALYZE {table}")
