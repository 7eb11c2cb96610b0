"""Clears old contents out of the embedded server's write-ahead log. It takes a superuser."""

from sayso_storage.db.database import Database

# A switch does nothing in an empty segment, so each also commits a transaction, whose record starts the next.
_SWITCH = "SELECT pg_walfile_name(pg_switch_wal()), pg_current_xact_id()"
_LAST_SEGMENT = "SELECT max(name) FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'"


async def overwrite_log(database: Database) -> None:
    """A checkpoint removes old segments or renames them, contents and all, for later use. So each is then used up:
    a switch fills the rest of its segment with zeros.
    """
    async with database.connection(seconds=None) as connection:
        await connection.execute(_SWITCH)
        await connection.execute("CHECKPOINT")
        last = await connection.fetchval(_LAST_SEGMENT)
        while await connection.fetchval(_SWITCH) < last:
            pass
