"""How a request's record is stored: encrypted in the column `detail`, beside what queries need of it."""

from collections.abc import Collection, Iterable

import asyncpg
import msgspec
from msgspec.structs import replace

from sayso_gate.model.keys import DataKey
from sayso_gate.model.request import Request

_decode = msgspec.json.Decoder(Request).decode


def encode_detail(key: DataKey, request: Request) -> bytes:
    """Without the action's digest and the contents, which have a column of their own."""
    return encrypt_detail(key, request.id, msgspec.json.encode(replace(request, action_digest=None, contents=None)))


def decode_detail(key: DataKey, request_id: str, detail: bytes) -> Request | None:
    """None if it is damaged, or holds a field or a value that this release does not know."""
    return _from_record(decrypt_detail(key, request_id, detail))


def decode_holding(key: DataKey, rows: Iterable[asyncpg.Record], words: Collection[str]) -> list[Request]:
    """Of rows of id and detail, those whose JSON holds every case-folded word. Looking is quicker than decoding."""
    spelled = [msgspec.json.encode(word)[1:-1].decode() for word in words]
    requests = []
    for request_id, detail in rows:
        record = decrypt_detail(key, request_id, detail)
        if all(map(record.decode().casefold().__contains__, spelled)) and (request := _from_record(record)):
            requests.append(request)
    return requests


def _from_record(record: bytes) -> Request | None:
    try:
        return _decode(record)
    except msgspec.DecodeError:
        return None


def encrypt_detail(key: DataKey, request_id: str, record: bytes) -> bytes:
    return key.encrypt(record, f"request {request_id}")


def decrypt_detail(key: DataKey, request_id: str, detail: bytes) -> bytes:
    """The record as JSON. Empty if it is damaged."""
    return key.decrypt(detail, f"request {request_id}") or b""


def workflow_hash(key: DataKey, requester: str, workflow: str | None) -> bytes | None:
    return None if workflow is None else key.blind_index("workflow", requester, workflow)
