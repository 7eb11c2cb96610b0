"""The results of the gate's calls, and the answers to questions. Each is written by the commit that records it."""

from datetime import datetime
from typing import TypeVar

import msgspec

from sayso_gate.model.call import CallResult
from sayso_gate.model.keys import Cipher
from sayso_gate.model.question import Answer
from sayso_storage.db.database import Database

_SWEPT_AT_ONCE = 500

_Result = TypeVar("_Result", CallResult, Answer)


def encrypt(cipher: Cipher, request_id: str, result: CallResult | Answer) -> bytes:
    return cipher.encrypt(msgspec.msgpack.encode(result), _context(request_id))


async def read(
    database: Database, cipher: Cipher, request_id: str, since: datetime, kind: type[_Result]
) -> _Result | None:
    sql = "SELECT (SELECT sealed FROM call_results WHERE request_id = $1 AND at > $2)"
    sealed = await database.value(sql, request_id, since)
    plain = sealed and cipher.decrypt(sealed, _context(request_id))
    return msgspec.msgpack.decode(plain, type=kind) if plain else None


async def note_delivered(database: Database, request_id: str) -> None:
    await database.fetch("UPDATE call_results SET delivered = true WHERE request_id = $1 AND NOT delivered", request_id)


async def awaits_delivery(database: Database, request_id: str) -> bool:
    sql = "SELECT EXISTS (SELECT FROM call_results WHERE request_id = $1 AND NOT delivered)"
    return bool(await database.value(sql, request_id))


async def drop_bodies(database: Database, request_ids: list[str]) -> None:
    await database.fetch("UPDATE call_results SET sealed = NULL WHERE request_id = ANY ($1)", request_ids)


async def drop_bodies_before(database: Database, moment: datetime) -> None:
    """The rows stay, since a caller that never had its result must still learn that the call was made."""
    sql = """UPDATE call_results SET sealed = NULL WHERE request_id = ANY (ARRAY(
                 SELECT request_id FROM call_results WHERE at <= $1 AND sealed IS NOT NULL ORDER BY at LIMIT $2))
             RETURNING true"""
    await _sweep(database, sql, moment)


async def drop_before(database: Database, moment: datetime) -> None:
    sql = """DELETE FROM call_results WHERE request_id = ANY (ARRAY(
                 SELECT request_id FROM call_results WHERE at <= $1 ORDER BY at LIMIT $2)) RETURNING true"""
    await _sweep(database, sql, moment)


async def _sweep(database: Database, sql: str, moment: datetime) -> None:
    while len(await database.fetch(sql, moment, _SWEPT_AT_ONCE)) == _SWEPT_AT_ONCE:
        pass


def _context(request_id: str) -> str:
    return f"result {request_id}"
