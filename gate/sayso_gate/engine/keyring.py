"""Opens the lookup key, which the database keeps encrypted under the operator's `secret_keys`."""

import secrets
from collections.abc import Sequence

from sayso_gate.model.keys import Cipher, DataKey, Keys
from sayso_gate.rules.config import ConfigError
from sayso_storage import keyring
from sayso_storage.db.database import Database
from sayso_storage.upgrade import encrypt_plain_history

_CONTEXT = "keyring"


def open_lookup_key(encrypted: bytes, masters: Sequence[bytes]) -> bytes | None:
    """None if none of these keys fits the database that it came from."""
    return Cipher(masters).decrypt(encrypted, _CONTEXT)


async def unlock_keys(database: Database, masters: Sequence[bytes]) -> Keys:
    """Also hands the database its data key, and encrypts whatever history an older release has left plain."""
    cipher = Cipher(masters)
    encrypted = await keyring.lookup_key(database, if_absent=cipher.encrypt(secrets.token_bytes(32), _CONTEXT))
    lookup_key = open_lookup_key(encrypted, masters)
    if lookup_key is None:
        raise ConfigError("secret_keys: none of these keys fits this database; add the key that it was last used with")
    keys = Keys(masters, lookup_key)
    if len(masters) > 1:  # even if the first key has taken over, since that may have been under release 0.1.0
        await keyring.reencrypt_open_requests(database, old=cipher, new=keys.cipher)
    if open_lookup_key(encrypted, masters[:1]) is None:
        await keyring.replace_lookup_key(database, cipher.encrypt(lookup_key, _CONTEXT))
    database.data_key = DataKey(lookup_key)
    await encrypt_plain_history(database)
    return keys
