"""The policies that have been in force, by the hash that events name as their `policy`."""

import msgspec

from sayso_gate.model.json import Json
from sayso_storage.db.database import Database
from sayso_storage.db.errors import StorageError


async def keep(database: Database, policy_hash: str, policy: Json) -> None:
    content = database.data_key.encrypt(msgspec.json.encode(policy), _context(policy_hash))
    await database.fetch("INSERT INTO policies VALUES ($1, $2) ON CONFLICT DO NOTHING", policy_hash, content)


async def read(database: Database, policy_hash: str) -> Json | None:
    """None if no gate has kept it, as release 0.1.0 did not."""
    content = await database.value("SELECT content FROM policies WHERE hash = $1", policy_hash)
    if content is None:
        return None
    if (plain := database.data_key.decrypt(content, _context(policy_hash))) is None:
        raise StorageError(f"The stored policy {policy_hash} is damaged.")
    return msgspec.json.decode(plain, type=Json)


def _context(policy_hash: str) -> str:
    return f"policy {policy_hash}"
