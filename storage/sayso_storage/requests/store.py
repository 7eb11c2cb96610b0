"""Reads and writes requests, in batches.

Postgres holds the truth. The requests that were seen lately are also kept here, which saves a read before most writes.
That is safe because a write names the version that it replaces, and a read always asks whether its copy is current.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from time import time
from typing import Protocol

import asyncpg
import msgspec
from msgspec.structs import replace

from sayso_gate.model.change import Change, Result
from sayso_gate.model.errors import NewerRecord
from sayso_gate.model.keys import Cipher, DataKey
from sayso_gate.model.request import Contents, Request
from sayso_storage.audit.chain import Seal
from sayso_storage.db.batcher import LARGEST_BATCH, LARGEST_BATCH_BYTES, Batcher
from sayso_storage.db.database import Database
from sayso_storage.pacing import paced
from sayso_storage.requests.detail import decode_detail
from sayso_storage.requests.writes import Write, rows_of, without_rivals

RECENT_REQUESTS = 4096
LARGE_BYTES = 32 * 1024

_COMMIT = "SELECT results, database_time FROM commit_changes($1, $2, $3, $4, $5, $6, $7, $8, $9)"
_RESULTS = {result.value: result for result in Result}

_READ = f"""
SELECT known.id, found.detail, found.sealed, found.large, clock_timestamp() AS database_time
FROM unnest($1::text[], $2::integer[]) known (id, version),
LATERAL (SELECT CASE WHEN r.version <> known.version THEN r.detail END AS detail,
                CASE WHEN r.version <> known.version AND ($3 OR length(r.sealed) <= {LARGE_BYTES})
                     THEN r.sealed END AS sealed,
                length(r.sealed) > {LARGE_BYTES} AS large
         FROM requests r WHERE r.id = known.id LIMIT 1) found
"""


_decode_encrypted = msgspec.msgpack.Decoder(tuple[str | None, Contents | None]).decode


class DatabaseClock(Protocol):
    ahead: timedelta

    def set(self, database_time: datetime, asked_at: float) -> None: ...


@dataclass(slots=True)
class _Outline:
    """A large request, read without its encrypted parts."""

    request: Request | None  # none if this release cannot read it


class RequestStore:
    def __init__(
        self, database: Database, cipher: Cipher, clock: DatabaseClock, on_commit: Callable[[Change], None]
    ) -> None:
        self._database = database
        self._cipher = cipher
        self._clock = clock
        self._on_commit = on_commit
        self.required_head: Callable[[], Seal | None] = lambda: None  # asked once for each commit that needs it
        self._recent: OrderedDict[str, Request] = OrderedDict()
        self._reads = Batcher(self._read_all)
        self._large_reads = Batcher(partial(self._read_all, whole=True))
        self._writes = Batcher(self._write_all)
        self._large_writes = Batcher(self._write_all)  # apart, so that small ones do not wait while megabytes travel
        self._refunds = Batcher(self._write_all)  # apart from claims, which take the locks of limits in their own order

    def recent(self, request_id: str) -> Request | None:
        """A copy that may be out of date: good as the base of a write or of a wait, never of an answer."""
        return self._recent.get(request_id)

    def forget(self, request_id: str) -> None:
        self._recent.pop(request_id, None)

    async def get(self, request_id: str) -> Request | None:
        """Raises `NewerRecord` for one that this release cannot read whole, and so must not write."""
        found = await self._reads.submit(request_id)
        if isinstance(found, _Outline):  # one at a time, and apart from the small ones
            found = await self._large_reads.submit(request_id, LARGEST_BATCH_BYTES)
        if isinstance(found, NewerRecord):
            raise found
        assert not isinstance(found, _Outline)
        return found

    async def get_all(self, ids: list[str]) -> list[Request]:
        """As `get`, of those that exist, with one read for all the small ones."""
        found = zip(ids, await self._read_all(ids), strict=True)
        whole = [each if isinstance(each, Request) else await self.get(name) for name, each in found if each]
        return [request for request in whole if request]

    async def outline(self, request_id: str) -> Request | None:
        """As `get`, but a large request comes without its contents and action digest. Never the base of a write."""
        found = await self._reads.submit(request_id)
        if isinstance(found, _Outline):
            found = found.request or NewerRecord()
        if isinstance(found, NewerRecord):
            raise found
        return found

    async def outlines(self, ids: list[str]) -> list[Request]:
        """As `outline`, of those that exist and that this release can read."""
        parts = [await self._read_all(ids[at : at + LARGEST_BATCH]) for at in range(0, len(ids), LARGEST_BATCH)]
        found = (each.request if isinstance(each, _Outline) else each for part in parts for each in part)
        return [each for each in found if isinstance(each, Request)]

    async def by_idempotency(self, idempotency_hash: bytes) -> Request | None:
        found = await self._database.value(
            """SELECT id FROM requests WHERE idempotency_hash = $1
               UNION ALL SELECT request_id FROM rejoined_keys WHERE idempotency_hash = $1""",
            idempotency_hash,
        )
        return await self.get(found) if found else None

    async def add_key(self, request_id: str, idempotency_hash: bytes) -> None:
        await self._database.fetch(
            "INSERT INTO rejoined_keys VALUES ($1, $2) ON CONFLICT DO NOTHING", idempotency_hash, request_id
        )

    def commit(self, change: Change) -> asyncio.Future[Result]:
        write = self._encode(change)  # before it joins others, so that a faulty value fails only its own caller
        size = write.size
        batcher = self._refunds if change.gives_back else self._large_writes if size > LARGE_BYTES else self._writes
        return batcher.submit(write, size)

    async def commit_together(self, changes: Sequence[Change]) -> list[Result]:
        """Nothing is written unless every result is `LANDED`. Each change is to another request."""
        writes = [self._encode(change) for change in changes]
        # Shielded, so that waiters and the outbox hear of the commit even if its caller hangs up.
        return await asyncio.shield(self._write_together(writes)) if writes else []

    def _encode(self, change: Change) -> Write:
        write = Write(change, self._database.data_key, self._cipher)
        write.large = len(write.sealed) > LARGE_BYTES if write.sealed else change.after.id not in self._recent
        return write

    async def _write_all(self, writes: list[Write]) -> list[Result]:
        tried = without_rivals(writes)
        arguments, asked_at = self._arguments(tried), time()
        [(words, database_time)] = await self._database.fetch(_COMMIT, *arguments)
        self._clock.set(database_time, asked_at)
        for write, word in zip(tried, words, strict=True):
            write.result = _RESULTS[word]
            if write.result is Result.LANDED:
                self._landed(write)
        if any(write.change.decision and not write.change.parts for write in tried):
            await asyncio.sleep(0)  # a waiter that was woken goes first, so its claim travels while we answer reviewers
        return [write.result for write in writes]

    async def _write_together(self, writes: list[Write]) -> list[Result]:
        arguments, asked_at = self._arguments(writes), time()
        async with self._database.connection() as connection:
            await connection.execute("BEGIN")
            [(words, database_time)] = await connection.fetch(_COMMIT, *arguments)
            all_landed = all(word == Result.LANDED for word in words)
            await connection.execute("COMMIT" if all_landed else "ROLLBACK")
        self._clock.set(database_time, asked_at)
        for write in writes if all_landed else ():
            self._landed(write)
        return [_RESULTS[word] for word in words]

    def _landed(self, write: Write) -> None:
        self._remember(write.change.after, write.large)
        self._on_commit(write.change)

    def _arguments(self, tried: list[Write]) -> tuple[object, ...]:
        """Those of `_COMMIT`."""
        head = self.required_head() if any(write.change.guards.unrewound for write in tried) else None
        return *rows_of(tried), head and head.position, head and head.chain_hash, self._clock.ahead

    async def _read_all(self, ids: list[str], *, whole: bool = False) -> list[Request | _Outline | NewerRecord | None]:
        known = {request_id: self._recent.get(request_id) for request_id in ids}
        versions = [request.version if request else 0 for request in known.values()]
        current: dict[str, Request | _Outline | NewerRecord | None] = {}
        asked_at = time()
        for row in await self._database.fetch(_READ, list(known), versions, whole):
            # An answer that needs no write, such as a repeated claim's, must also rest on the database's time.
            self._clock.set(row["database_time"], asked_at)
            if row["detail"] and row["large"] and not whole:
                current[row["id"]] = _Outline(decode_detail(self._database.data_key, row["id"], row["detail"]))
                self.forget(row["id"])
            elif row["detail"] is None:
                current[row["id"]] = known[row["id"]]
            elif request := await paced(partial(self._decode, row)) if whole else self._decode(row):
                current[request.id] = request
                self._remember(request, len(row["sealed"]) > LARGE_BYTES)
            else:
                current[row["id"]] = NewerRecord()
                self.forget(row["id"])
        return [current.get(request_id) for request_id in ids]

    def _decode(self, row: asyncpg.Record) -> Request | None:
        return _from_row(row, self._cipher, self._database.data_key)

    def _remember(self, request: Request, large: bool) -> None:
        self.forget(request.id)
        if request.due_at and not large:  # without a timer, a request is unlikely to change again
            self._recent[request.id] = request
            if len(self._recent) > RECENT_REQUESTS:
                self._recent.popitem(last=False)


def _from_row(row: asyncpg.Record, cipher: Cipher, key: DataKey) -> Request | None:
    request = decode_detail(key, row["id"], row["detail"])
    plain = cipher.decrypt(row["sealed"], row["id"])
    if request is None or plain is None:  # with its key retired it reads as erased, and cannot be approved or claimed
        return request
    try:
        action_digest, contents = _decode_encrypted(plain)
    except msgspec.DecodeError:
        return None
    return replace(request, action_digest=action_digest, contents=contents)


async def enrol(database: Database, requesters: Iterable[str]) -> None:
    """A requester must be enrolled before its first request."""
    await database.fetch(
        "INSERT INTO requester_loads (requester) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING",
        sorted(requesters),
    )
