"""How a request becomes a row and back. Its contents and its action's digest are encrypted on the way."""

from typing import Protocol

import asyncpg
import msgspec
from msgspec.structs import replace

from sayso_storage.records import OPEN, Change, Contents, Request

decode_detail = msgspec.json.Decoder(Request).decode
_decode_sealed = msgspec.msgpack.Decoder(tuple[str | None, Contents | None]).decode


class Cipher(Protocol):
    def seal(self, plain: bytes, context: str) -> bytes: ...

    def open(self, sealed: bytes, context: str) -> bytes | None:
        """None if no key fits."""


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def from_row(row: asyncpg.Record, cipher: Cipher) -> Request:
    request = decode_detail(row["detail"])
    plain = cipher.open(row["sealed"], request.id)
    if plain is None:  # its key has been retired: the request reads as erased, and can be neither approved nor claimed
        return request
    action_digest, contents = _decode_sealed(plain)
    return replace(request, action_digest=action_digest, contents=contents)


def seal(change: Change, cipher: Cipher) -> bytes | None:
    """None if the stored ciphertext still holds."""
    after = change.after
    if change.before and after.contents and after.contents is change.before.contents:
        return None
    return cipher.seal(msgspec.msgpack.encode((after.action_digest, after.contents)), after.id)


def to_write(change: Change, sealed: bytes | None) -> tuple[object, ...]:
    """A `request_write`."""
    before, after = change.before, change.after
    return (
        after.id,
        after.requester,
        after.version,
        after.status.value,
        after.route,
        after.stage,
        after.workflow,
        after.action_hash,
        change.idempotency_hash,
        change.rejoin_hash,
        after.due_at,
        to_json(replace(after, action_digest=None, contents=None)),
        sealed,
        change.on_timer,
        (after.status in OPEN) - (before is not None and before.status in OPEN),
        change.max_open,
    )
