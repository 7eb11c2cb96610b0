"""Every key that the gate uses, derived from `secret_keys`. The first writes and all read, which is how they rotate."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b
from os import urandom

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_decrypt as aead_decrypt
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_encrypt as aead_encrypt
from nacl.exceptions import CryptoError

NONCE_BYTES = 24
_HEADER_BYTES = 13  # of history's ciphertexts: a subkey's number, and a nonce


def new_bearer_key() -> str:
    return "sayso_" + secrets.token_urlsafe(32)


def keyed_hash(key: bytes, purpose: str, *parts: object) -> bytes:
    """The parts are framed, so no two different lists of them hash alike."""
    return blake2b(msgspec.msgpack.encode((purpose, parts)), key=key, digest_size=32).digest()


class Cipher:
    """Authenticated encryption. The context binds a ciphertext to its row."""

    def __init__(self, masters: Sequence[bytes]) -> None:
        self._keys = [keyed_hash(master, "encryption") for master in masters]

    def encrypt(self, plain: bytes, context: str) -> bytes:
        nonce = urandom(NONCE_BYTES)
        return nonce + aead_encrypt(plain, context.encode(), nonce, self._keys[0])

    def decrypt(self, encrypted: bytes, context: str) -> bytes | None:
        for key in self._keys:
            with suppress(CryptoError):
                return aead_decrypt(encrypted[NONCE_BYTES:], context.encode(), encrypted[:NONCE_BYTES], key)
        return None


class DataKey:
    """Encrypts history. It comes from the lookup key, which is stored wrapped, so it outlasts any of `secret_keys`.

    Verifying and exporting decrypt every event, and a call of this AES-GCM costs far less than one of `Cipher`. Its
    nonces are short: one key is safe for 2**32 random ones, so each message also draws one of 256 subkeys.
    """

    def __init__(self, lookup_key: bytes) -> None:
        self._key = keyed_hash(lookup_key, "history")
        self._subkeys = [AESGCM(keyed_hash(self._key, "subkey", number)) for number in range(256)]

    def encrypt(self, plain: bytes, context: str) -> bytes:
        """The context binds a ciphertext to its row."""
        header = urandom(_HEADER_BYTES)
        return header + self._subkeys[header[0]].encrypt(header[1:], plain, context.encode())

    def decrypt(self, encrypted: bytes, context: str) -> bytes | None:
        """None if it was changed, or belongs to another row."""
        if len(encrypted) < _HEADER_BYTES:
            return None
        try:
            subkey = self._subkeys[encrypted[0]]
            return subkey.decrypt(encrypted[1:_HEADER_BYTES], encrypted[_HEADER_BYTES:], context.encode())
        except InvalidTag:
            return None

    def blind_index(self, *parts: object) -> bytes:
        """Stands in for an encrypted value where a query must test it for equality."""
        return keyed_hash(self._key, "index", *parts)


class Keys:
    def __init__(self, masters: Sequence[bytes], lookup_key: bytes) -> None:
        self._masters = masters
        self._lookup_key = lookup_key
        # What this writes outlasts a rotation. The masters read what release 0.1.0 stored.
        self.cipher = Cipher([self.lookup_hash("contents"), *masters])
        self.button_keys = self.derive("buttons")

    def derive(self, purpose: str) -> list[bytes]:
        return [keyed_hash(master, purpose) for master in self._masters]

    def lookup_hash(self, purpose: str, *parts: object) -> bytes:
        """A keyed hash that stays the same when `secret_keys` rotate, so that it can be stored and searched for."""
        return keyed_hash(self._lookup_key, purpose, *parts)
