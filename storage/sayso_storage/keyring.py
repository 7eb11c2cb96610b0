"""The one stored key, itself encrypted."""

from sayso_gate.model.keys import Cipher
from sayso_storage.db.database import Database


async def lookup_key(database: Database, if_absent: bytes) -> bytes:
    await database.fetch("INSERT INTO keyring (sealed_lookup_key) VALUES ($1) ON CONFLICT DO NOTHING", if_absent)
    encrypted: bytes = await database.value("SELECT sealed_lookup_key FROM keyring")
    return encrypted


async def replace_lookup_key(database: Database, encrypted: bytes) -> None:
    await database.fetch("UPDATE keyring SET sealed_lookup_key = $1", encrypted)


async def reencrypt_open_requests(database: Database, *, old: Cipher, new: Cipher) -> None:
    """Release 0.1.0 stored their contents under `secret_keys` themselves. One at a time, since each may be large."""
    for (request_id,) in await database.fetch("SELECT id FROM requests WHERE due_at IS NOT NULL"):
        encrypted = await database.value("SELECT sealed FROM requests WHERE id = $1", request_id)
        if encrypted and (plain := old.decrypt(encrypted, request_id)):  # another replica may have erased it
            sql = "UPDATE requests SET sealed = $3 WHERE id = $1 AND sealed = $2"
            await database.fetch(sql, request_id, encrypted, new.encrypt(plain, request_id))
