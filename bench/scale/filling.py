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
from sayso_gate.model.keys import Keys
from sayso_storage.embedded import embedded_postgres

# Ten finished to one pending, so the pending rows lie scattered over the whole table.
_FATES = (*["approve"] * 6, "reject", "reject", "replan", "withdraw", "pending")
_HISTORY_MICROSECONDS = 30 * 86_400 * 10**6

# With these, rows that go into a table emptied in the same transaction skip the write-ahead log.
_WHILE_LOADING = {"wal_level": "minimal", "max_wal_senders": "0", "maintenance_work_mem": "512MB", "autovacuum": "off"}

_COPIES = {
    "requests": """
        SELECT c.id, requester, version, status, route, stage, workflow, action_hash,
               sha256(idempotency_hash || c.id::bytea), sha256(rejoin_hash || c.id::bytea), due_at, changed_at,
               replace(detail, o.id, c.id), c.sealed
        FROM copies c JOIN originals o ON o.id = c.original""",
    "audit_events": """
        OVERRIDING SYSTEM VALUE
        SELECT row_number() OVER (), at, kind, c.id, content, salt, commitment, row_number() OVER ()
        FROM copies c JOIN originals o ON o.request_id = c.original""",
    "decisions": """
        OVERRIDING SYSTEM VALUE
        SELECT row_number() OVER (), at, c.id, reviewer, requester, workflow, tool, verb, comment, seconds, high_risk
        FROM copies c JOIN originals o ON o.request_id = c.original""",
}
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
"""


async def fill(home: Path, pending: int) -> None:
    async with open_site(home) as site:
        for requester in REQUESTERS:
            await _make_originals(site.gate.url, requester)
        for name, value in _WHILE_LOADING.items():
            await site.services.database.fetch(f"ALTER SYSTEM SET {name} = '{value}'")
    (home / HEAD_FILE).unlink()
    async with embedded_postgres(home / "postgres") as url, asyncpg.create_pool(url, min_size=1) as pool:
        originals = await pool.fetch("SELECT id, sealed FROM requests ORDER BY id")
        await pool.execute('CREATE UNLOGGED TABLE copies (id text, original text COLLATE "C", sealed bytea)')
        await pool.copy_records_to_table(
            "copies", records=_copies(site.services.keys, originals, pending * len(_FATES))
        )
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


def _copies(keys: Keys, originals: Sequence[asyncpg.Record], count: int) -> Iterator[tuple[str, str, bytes]]:
    opened = [(row["id"], keys.cipher.decrypt(row["sealed"], row["id"]) or b"") for row in originals]
    start = time.time_ns() // 1000 - _HISTORY_MICROSECONDS
    for number, (original, plain) in enumerate(islice(cycle(opened), count)):
        request_id = f"{start + number * _HISTORY_MICROSECONDS // count:013x}{number:07x}"
        yield request_id, original, keys.cipher.encrypt(plain, request_id)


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
