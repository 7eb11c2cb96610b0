"""A change as the rows that the SQL function `commit_changes` takes."""

import msgspec
from msgspec.structs import replace

from sayso_gate.model.change import Change, Result
from sayso_gate.model.json import to_json
from sayso_gate.model.keys import Cipher, DataKey
from sayso_gate.model.request import OPEN, Status, Trouble
from sayso_storage.audit.content import encode_content
from sayso_storage.learning_rows import decision_write, mark_write
from sayso_storage.limits import charge_writes
from sayso_storage.requests import results
from sayso_storage.requests.detail import encode_detail, workflow_hash

Row = tuple[object, ...]


class Write:
    __slots__ = (
        "change",
        "charges",
        "decision",
        "entries",
        "events",
        "jobs",
        "large",
        "request",
        "result",
        "sealed",
        "size",
    )

    def __init__(self, change: Change, key: DataKey, cipher: Cipher) -> None:
        request_id = change.after.id
        self.change = change
        self.result = Result.RIVAL  # stays so if it is not tried
        self.large = False
        self.sealed = sealed = _encrypted(change, cipher)
        call_result = results.encrypt(cipher, request_id, change.result) if change.result else None
        self.size = len(sealed or b"") + len(call_result or b"")  # in bytes, of all that can be large
        self.request = _request_write(change, key, sealed, call_result)
        self.events: list[Row] = []
        for event in change.events:
            content = encode_content(
                key, event if event.request_id == request_id else replace(event, request_id=request_id)
            )
            self.events.append((request_id, event.kind, content, event.content.get("trouble") == Trouble.ABANDONED))
            self.size += len(content)
        self.jobs: list[Row] = []
        for job in change.jobs:
            payload = to_json(job.payload)
            self.jobs.append((request_id, job.kind, job.lane, job.flow, payload))
            self.size += len(payload)
        self.charges = charge_writes(key, change) if change.guards.spends or change.guards.must_fit else ()
        self.decision = decision_write(key, change.decision) if change.decision else None
        self.entries = [mark_write(key, entry) for entry in change.entries] if change.entries else ()


def rows_of(writes: list[Write]) -> tuple[list[Row], ...]:
    """The requests, events, jobs, charges, decisions and entries."""
    rows: tuple[list[Row], ...] = [], [], [], [], [], []
    requests, events, jobs, charges, decisions, entries = rows
    for write in writes:
        requests.append(write.request)
        events += write.events
        jobs += write.jobs
        charges += write.charges
        entries += write.entries
        if write.decision:
            decisions.append(write.decision)
    return rows


def without_rivals(writes: list[Write]) -> list[Write]:
    """All are judged before any is written. So of writes to one request, key or call, only the first is tried."""
    tried, taken = [], set[object]()
    for write in writes:
        change = write.change
        call = change.rejoin_hash if change.rejoin_hash and change.after.status is Status.PENDING else None
        claims = change.after.id, change.idempotency_hash, call
        if taken.isdisjoint(claims):
            taken.update(claims)
            taken.discard(None)
            tried.append(write)
    return tried


def _encrypted(change: Change, cipher: Cipher) -> bytes | None:
    """None if the stored ciphertext still holds."""
    after = change.after
    if change.before and after.contents and after.contents is change.before.contents:
        return None
    return cipher.encrypt(msgspec.msgpack.encode((after.action_digest, after.contents)), after.id)


def _request_write(change: Change, key: DataKey, sealed: bytes | None, call_result: bytes | None) -> Row:
    before, after, guards = change.before, change.after, change.guards
    is_new, is_pending = after.version == 1, after.status is Status.PENDING
    return (
        after.id,
        after.requester,
        after.version,
        after.status,
        after.route,
        after.stage,
        workflow_hash(key, after.requester, after.workflow) if is_new else None,
        after.action_hash,
        change.idempotency_hash,
        change.rejoin_hash,
        after.due_at,
        encode_detail(key, after),
        sealed,
        change.on_timer,
        (after.status in OPEN) - (before is not None and before.status in OPEN),
        guards.max_open,
        guards.epoch,
        after.created_at if is_new else None,
        after.reason,
        after.automatic,
        after.brief.tool if is_pending else "",
        is_pending and after.risky,
        guards.unrewound,
        guards.unheld,
        after.batch,
        change.unlearns or None,
        call_result,
        change.gives_back,
    )
