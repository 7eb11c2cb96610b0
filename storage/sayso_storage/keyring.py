"""The one stored key, itself encrypted."""

from sayso_storage.database import Database


async def sealed_lookup_key(database: Database, if_absent: bytes) -> bytes:
    await database.fetch("INSERT INTO keyring (sealed_lookup_key) VALUES ($1) ON CONFLICT DO NOTHING", if_absent)
    sealed: bytes = await database.value("SELECT sealed_lookup_key FROM keyring")
    return sealed


async def replace_sealed_lookup_key(database: Database, sealed: bytes) -> None:
    await database.fetch("UPDATE keyring SET sealed_lookup_key = $1", sealed)
