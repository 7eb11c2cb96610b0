"""What a database holds, as text to search."""

from sayso_storage.audit.content import SALT_BYTES, decrypt_content
from sayso_storage.learning_rows import decrypt_decision, decrypt_entry
from sayso_storage.requests.detail import decrypt_detail


async def without_keys(database):
    """Every row, as psql shows it."""
    tables = await database.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [row for (name,) in tables for row in await database.fetch(f"SELECT t::text FROM {name} t")]
    return "\n".join(text for (text,) in rows)


async def decrypted_history(database):
    """What history's encrypted columns say, a line for each row."""
    key = database.data_key
    requests = await database.fetch("SELECT id, detail FROM requests")
    events = await database.fetch("SELECT kind, request_id, content FROM audit_events WHERE content IS NOT NULL")
    decisions = await database.fetch("SELECT request_id, content FROM decisions")
    entries = await database.fetch("SELECT key, content FROM marks")
    lines = [decrypt_detail(key, *row).decode() for row in requests]
    lines += [f"{row['kind']} {decrypt_content(key, *row)[SALT_BYTES:].decode()}" for row in events]
    lines += [repr(decrypt_decision(key, *row)) for row in decisions]
    lines += [repr(decrypt_entry(key, *row)) for row in entries]
    return "\n".join(lines)


def found_in(stored, texts):
    """Those of the texts that occur, as they are or as a column of bytes would show them."""
    return [text for text in texts if text in stored or text.encode().hex() in stored]
