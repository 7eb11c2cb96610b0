"""The one stored key, itself encrypted."""

from sayso_storage.db.database import Database


async def lookup_key(database: Database, if_absent: bytes) -> bytes:
    await database.fetch("INSERT INTO keyring (sealed_lookup_key) VALUES ($1) ON CONFLICT DO NOTHING", if_absent)
    encrypted: bytes = await database.value("SELECT sealed_lookup_key FROM keyring")
    return encrypted


async def replace_lookup_key(database: Database, encrypted: bytes) -> None:
    await database.fetch("UPDATE keyring SET sealed_lookup_key = $1", encrypted)
