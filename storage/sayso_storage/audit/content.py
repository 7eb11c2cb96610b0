"""How an event's content is stored: its commitment, and then its salt and JSON, encrypted.

The commitment is SHA-256 over salt and JSON. It stands in front so that sealing and erasing need no key. The salt is
encrypted too, or the commitment would confirm a guess at the content.
"""

from hashlib import sha256
from os import urandom

import msgspec

from sayso_gate.model.change import Event
from sayso_gate.model.json import Json
from sayso_gate.model.keys import DataKey

SALT_BYTES = 16
COMMITMENT_BYTES = 32

_decode = msgspec.json.Decoder(Json).decode


def encode_content(key: DataKey, event: Event) -> bytes:
    salted = urandom(SALT_BYTES) + msgspec.json.encode(event.content)
    return encrypt_content(key, event.kind, event.request_id, salted)


def decode_content(key: DataKey, kind: str, request_id: str | None, content: bytes | None) -> Json | None:
    """None if it is erased or damaged."""
    salted = decrypt_content(key, kind, request_id, content) if content else None
    try:
        return _decode(salted[SALT_BYTES:]) if salted else None
    except msgspec.DecodeError:
        return None


def encrypt_content(key: DataKey, kind: str, request_id: str | None, salted: bytes) -> bytes:
    return sha256(salted).digest() + key.encrypt(salted, f"event {kind} {request_id}")


def decrypt_content(key: DataKey, kind: str, request_id: str | None, content: bytes) -> bytes | None:
    """The salt and the JSON. None if they are damaged, or another event's."""
    return key.decrypt(content[COMMITMENT_BYTES:], f"event {kind} {request_id}")


def fits(key: DataKey, kind: str, request_id: str | None, content: bytes, commitment: bytes | None) -> bool:
    salted = decrypt_content(key, kind, request_id, content)
    return salted is not None and sha256(salted).digest() == commitment == content[:COMMITMENT_BYTES]
