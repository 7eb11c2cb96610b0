"""How decisions and pattern entries are stored. What people wrote is encrypted, in the column `content`."""

from decimal import Decimal
from typing import Any

import asyncpg
import msgspec

from sayso_gate.model.keys import DataKey
from sayso_gate.model.learning import EVERYONE, NOBODY, DecisionRecord, EntryKind, PatternEntry

# In the order of the SQL types `decision_write` and `mark_write`.
DECISION_COLUMNS = "at, request_id, reviewer, requester, tool, verb, content, seconds, high_risk"
ENTRY_COLUMNS = "key, kind, at, reviewer, content, family, tool, requester, request_id, until, signature"


class DecisionContent(msgspec.Struct, frozen=True):
    workflow: str | None = None
    comment: str | None = None


class EntryContent(msgspec.Struct, frozen=True):
    name: str = ""
    workspace: str | None = None
    amount: Decimal | None = None
    workflow: str | None = None
    flags: tuple[str, ...] = ()
    runs_code: bool = False


_KINDS = {kind.value: kind for kind in EntryKind}
_decode_decision = msgspec.msgpack.Decoder(DecisionContent).decode
_decode_entry = msgspec.msgpack.Decoder(EntryContent).decode


def encrypt_decision(key: DataKey, request_id: str, content: DecisionContent) -> bytes:
    return key.encrypt(msgspec.msgpack.encode(content), f"decision {request_id}")


def decrypt_decision(key: DataKey, request_id: str, content: bytes) -> DecisionContent:
    """Empty if it is damaged."""
    plain = key.decrypt(content, f"decision {request_id}")
    return _decode_decision(plain) if plain else DecisionContent()


def encrypt_entry(key: DataKey, pattern_key: bytes, content: EntryContent) -> bytes:
    return key.encrypt(msgspec.msgpack.encode(content), f"entry {pattern_key.hex()}")


def decrypt_entry(key: DataKey, pattern_key: bytes, content: bytes) -> EntryContent | None:
    plain = key.decrypt(content, f"entry {pattern_key.hex()}")
    return _decode_entry(plain) if plain else None


def decision_write(key: DataKey, decision: DecisionRecord) -> tuple[object, ...]:
    return (
        decision.at,
        decision.request_id,
        decision.reviewer,
        decision.requester,
        decision.tool,
        decision.verb,
        encrypt_decision(key, decision.request_id, DecisionContent(decision.workflow, decision.comment)),
        decision.seconds,
        decision.high_risk,
    )


def mark_write(key: DataKey, entry: PatternEntry) -> tuple[object, ...]:
    content = EntryContent(entry.name, entry.workspace, entry.amount, entry.workflow, entry.flags, entry.runs_code)
    return (
        entry.key,
        entry.kind,
        entry.at,
        entry.reviewer,
        encrypt_entry(key, entry.key, content),
        entry.family,
        entry.tool,
        entry.requester,
        entry.request_id,
        entry.until,
        entry.signature,
    )


def decision_from_row(key: DataKey, row: asyncpg.Record) -> DecisionRecord:
    fields = {name: value for name, value in row.items() if name != "id"}
    content = decrypt_decision(key, row["request_id"], fields.pop("content"))
    return DecisionRecord(**fields, workflow=content.workflow, comment=content.comment)


def entry_from_row(key: DataKey, row: asyncpg.Record | tuple[Any, ...]) -> PatternEntry:
    """From `ENTRY_COLUMNS`. One that is damaged, or of a newer release's kind, may be a refusal, so it keeps asking."""
    pattern_key, kind, at, reviewer, encrypted, family, tool, requester, request_id, until, signature = row
    erased = reviewer == NOBODY and not encrypted
    content = EntryContent() if erased else decrypt_entry(key, pattern_key, encrypted)
    if content is None or kind not in _KINDS:
        content, kind, reviewer = content or EntryContent(), EntryKind.KEEP_ASKING, EVERYONE
    return PatternEntry(
        key=pattern_key,
        kind=_KINDS[kind],
        at=at,
        reviewer=reviewer,
        name=content.name,
        family=family,
        tool=tool,
        requester=requester,
        workspace=content.workspace,
        request_id=request_id,
        amount=content.amount,
        workflow=content.workflow,
        until=until,
        signature=signature,
        flags=content.flags,
        runs_code=content.runs_code,
    )
