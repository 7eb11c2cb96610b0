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

from sayso_gate.model.change import Change, Event, Result
from sayso_gate.model.errors import NewerRecord
from sayso_gate.model.json import to_json
from sayso_gate.model.keys import Cipher, DataKey
from sayso_gate.model.request import OPEN, Contents, Request, Status, Trouble
from sayso_storage.audit.content import encode_content
from sayso_storage.db.batcher import LARGEST_BATCH_BYTES, Batcher
from sayso_storage.db.database import Database
from sayso_storage.learning import UNLOCKS
from sayso_storage.learning_rows import DECISION_COLUMNS, decision_write, mark_write
from sayso_storage.limits import charge_writes
from sayso_storage.pacing import paced
from sayso_storage.requests import results
from sayso_storage.requests.detail import decode_detail, encode_detail, workflow_hash

RECENT_REQUESTS = 4096
LARGE_BYTES = 32 * 1024

_COMMIT = f"""
WITH result AS (SELECT * FROM commit_changes($1, $2, $3, $4, $5)),
decided AS (INSERT INTO decisions ({DECISION_COLUMNS})
            SELECT d.* FROM result, unnest($6::decision_write[]) d WHERE d.request_id = ANY (result.landed)),
unlearned AS (DELETE FROM marks m USING result
              WHERE cardinality($8::bytea[]) > 0 AND m.key = ANY ($8) AND {UNLOCKS}
                AND m.request_id = ANY ($9::text[]) AND m.request_id = ANY (result.landed)),
kept AS (INSERT INTO call_results (request_id, at, sealed)
         SELECT k.id, database_time + $5, k.sealed FROM result, unnest($10::text[], $11::bytea[]) k (id, sealed)
         WHERE k.id = ANY (result.landed))
SELECT results, database_time,
       give_back_charges((SELECT array_agg(id) FROM unnest($12::text[]) id WHERE id = ANY (result.landed))),
       CASE WHEN cardinality($7::mark_write[]) > 0 THEN add_marks($7, result.landed, $13, $14) END
FROM result
"""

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
class _Write:
    change: Change
    encrypted: bytes | None
    large: bool
    request: tuple[object, ...]
    events: list[tuple[str, str, bytes, bool]]
    jobs: list[tuple[str, ...]]
    charges: list[tuple[object, ...]]
    call_result: bytes | None
    result: Result = Result.RIVAL  # stays so if it is not tried

    @property
    def size(self) -> int:
        rows = sum(len(row[2]) for row in self.events) + sum(len(row[-1]) for row in self.jobs)
        return len(self.encrypted or b"") + rows + len(self.call_result or b"")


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

    async def commit(self, change: Change) -> Result:
        write = self._encode(change)  # before it joins others, so that a faulty value fails only its own caller
        size = write.size
        batcher = self._refunds if change.gives_back else self._large_writes if size > LARGE_BYTES else self._writes
        return await batcher.submit(write, size)

    async def commit_together(self, changes: Sequence[Change]) -> list[Result]:
        """Nothing is written unless every result is `LANDED`. Each change is to another request."""
        writes = [self._encode(change) for change in changes]
        # Shielded, so that waiters and the outbox hear of the commit even if its caller hangs up.
        return await asyncio.shield(self._write_together(writes)) if writes else []

    def _encode(self, change: Change) -> _Write:
        request_id, key = change.after.id, self._database.data_key
        encrypted = _encrypted(change, self._cipher)
        return _Write(
            change,
            encrypted,
            large=len(encrypted) > LARGE_BYTES if encrypted else request_id not in self._recent,
            request=_to_write(change, encrypted, key),
            events=[_event_write(key, request_id, event) for event in change.events],
            jobs=[(request_id, job.kind, job.lane, job.flow, to_json(job.payload)) for job in change.jobs],
            charges=charge_writes(key, change),
            call_result=results.encrypt(self._cipher, request_id, change.result) if change.result else None,
        )

    async def _write_all(self, writes: list[_Write]) -> list[Result]:
        tried, asked_at = _without_rivals(writes), time()
        [(words, database_time, *_)] = await self._database.fetch(_COMMIT, *self._arguments(tried))
        self._clock.set(database_time, asked_at)
        for write, word in zip(tried, words, strict=True):
            write.result = Result(word)
            if write.result is Result.LANDED:
                self._landed(write)
        return [write.result for write in writes]

    async def _write_together(self, writes: list[_Write]) -> list[Result]:
        arguments, asked_at = self._arguments(writes), time()
        async with self._database.connection() as connection:
            await connection.execute("BEGIN")
            [(words, database_time, *_)] = await connection.fetch(_COMMIT, *arguments)
            all_landed = all(word == Result.LANDED for word in words)
            await connection.execute("COMMIT" if all_landed else "ROLLBACK")
        self._clock.set(database_time, asked_at)
        for write in writes if all_landed else ():
            self._landed(write)
        return [Result(word) for word in words]

    def _landed(self, write: _Write) -> None:
        self._remember(write.change.after, write.large)
        self._on_commit(write.change)

    def _arguments(self, tried: list[_Write]) -> tuple[object, ...]:
        """Those of `_COMMIT`."""
        key = self._database.data_key
        teaching = [write.change.after for write in tried if write.change.entries and write.change.after.batch]
        return (
            [write.request for write in tried],
            [event for write in tried for event in write.events],
            [job for write in tried for job in write.jobs],
            [charge for write in tried for charge in write.charges],
            self._clock.ahead,
            [decision_write(key, write.change.decision) for write in tried if write.change.decision],
            [mark_write(key, entry) for write in tried for entry in write.change.entries],
            [pattern for write in tried for pattern in write.change.unlearns],
            [write.change.after.id for write in tried if write.change.unlearns],
            [write.change.after.id for write in tried if write.call_result],
            [write.call_result for write in tried if write.call_result],
            [write.change.after.id for write in tried if write.change.gives_back],
            [item.id for item in teaching],
            [item.batch for item in teaching],
        )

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


def _without_rivals(writes: list[_Write]) -> list[_Write]:
    """One statement cannot see its own rows. So of writes to one request, key or call, only the first is tried."""
    tried, taken = [], set[object]()
    for write in writes:
        change = write.change
        claims = {
            change.after.id,
            change.idempotency_hash,
            change.rejoin_hash if change.after.status is Status.PENDING else None,
        }
        if taken.isdisjoint(claims):
            taken |= claims - {None}
            tried.append(write)
    return tried


def _encrypted(change: Change, cipher: Cipher) -> bytes | None:
    """None if the stored ciphertext still holds."""
    after = change.after
    if change.before and after.contents and after.contents is change.before.contents:
        return None
    return cipher.encrypt(msgspec.msgpack.encode((after.action_digest, after.contents)), after.id)


def _event_write(key: DataKey, request_id: str, event: Event) -> tuple[str, str, bytes, bool]:
    content = encode_content(key, replace(event, request_id=request_id))
    return request_id, event.kind, content, event.content.get("trouble") == Trouble.ABANDONED


def _to_write(change: Change, encrypted: bytes | None, key: DataKey) -> tuple[object, ...]:
    """A `request_write`."""
    before, after = change.before, change.after
    is_pending = after.status is Status.PENDING
    return (
        after.id,
        after.requester,
        after.version,
        after.status.value,
        after.route,
        after.stage,
        workflow_hash(key, after.requester, after.workflow),
        after.action_hash,
        change.idempotency_hash,
        change.rejoin_hash,
        after.due_at,
        encode_detail(key, after),
        encrypted,
        change.on_timer,
        (after.status in OPEN) - (before is not None and before.status in OPEN),
        change.guards.max_open,
        change.guards.epoch,
        after.created_at,
        after.reason,
        after.automatic,
        after.brief.tool if is_pending else "",
        is_pending and after.risky,
    )


async def enrol(database: Database, requesters: Iterable[str]) -> None:
    """A requester must be enrolled before its first request."""
    await database.fetch(
        "INSERT INTO requester_loads (requester) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING",
        sorted(requesters),
    )
