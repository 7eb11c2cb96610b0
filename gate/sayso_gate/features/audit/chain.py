"""How seals are made and checked.

A seal's hash covers its events and the whole seal before it, and a sealer builds only on a signature that it has
checked. So the last signature vouches for the whole trail, even for seals whose key has since been dropped.

Auditors check this format, so it must not change. Tuples are encoded as MessagePack arrays, and hashes are SHA-256.

- A link is (position, id, time in Postgres's binary form, kind, request id, commitment). The commitment is the hash
  of a random salt and the event's JSON, so the content can be erased without breaking the chain.
- A seal is (position of its last link, events_hash, chain_hash, signature). The first follows `START`.
- `events_hash` is the hash of its links, one after another.
- `chain_hash` is the hash of (the seal before, position, events_hash).
- `signature` is Ed25519 over (position, events_hash, chain_hash).
"""

from collections.abc import Iterable
from hashlib import sha256

import msgspec
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from sayso_gate.model.keys import Keys
from sayso_storage.audit.chain import Link, Seal

START = Seal(position=0, events_hash=b"", chain_hash=b"", signature=b"")

_framed = msgspec.msgpack.encode


class EventsHash:
    def __init__(self, links: Iterable[Link] = ()) -> None:
        self._hash = sha256()
        for link in links:
            self.add(link)

    def add(self, link: Link) -> None:
        self._hash.update(_framed(link))

    def digest(self) -> bytes:
        return self._hash.digest()


def follows(seal: Seal, previous: Seal) -> bool:
    return seal.chain_hash == _chain_hash(previous, seal.position, seal.events_hash)


def is_signed_by(seal: Seal, public_key: bytes) -> bool:
    try:
        VerifyKey(public_key).verify(_framed((seal.position, seal.events_hash, seal.chain_hash)), seal.signature)
    except (BadSignatureError, ValueError):  # ValueError: a key or a signature of the wrong length
        return False
    return True


class Signer:
    def __init__(self, keys: Keys) -> None:
        self._keys = [SigningKey(seed) for seed in keys.derive("audit")]
        self.public_keys = [bytes(key.verify_key) for key in self._keys]

    def seal(self, previous: Seal, links: list[Link]) -> Seal:
        position, events_hash = previous.position + len(links), EventsHash(links).digest()
        chain_hash = _chain_hash(previous, position, events_hash)
        signature = self._keys[0].sign(_framed((position, events_hash, chain_hash))).signature
        return Seal(position, events_hash, chain_hash, signature)

    def key_of(self, seal: Seal) -> int | None:
        """The place in `secret_keys` of the key that signed a seal."""
        return next((place for place, key in enumerate(self.public_keys) if is_signed_by(seal, key)), None)

    def trusts(self, seal: Seal) -> bool:
        return seal is START or self.key_of(seal) is not None


def _chain_hash(previous: Seal, position: int, events_hash: bytes) -> bytes:
    return sha256(_framed((msgspec.structs.astuple(previous), position, events_hash))).digest()
