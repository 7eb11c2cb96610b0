"""What a restore keeps of the database that it replaces: later halts, leavers, refusals, choices and erasures.

All of it runs in the restore's transaction. Rows move as they are, since the two databases have one data key.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import asyncpg

from sayso_gate.model.change import Event
from sayso_gate.model.keys import DataKey
from sayso_gate.model.learning import EVERYONE
from sayso_storage import halts, horizon
from sayso_storage.audit import events as audit
from sayso_storage.audit.chain import Seal
from sayso_storage.audit.content import decode_content
from sayso_storage.backup.recovery import Erasures
from sayso_storage.db.errors import StorageError
from sayso_storage.db.migrate import migrate
from sayso_storage.erasure import HISTORY_ERASED
from sayso_storage.learning import UNLOCKS
from sayso_storage.learning_rows import ENTRY_COLUMNS
from sayso_storage.upgrade import encrypt_table

_SET_ASIDE = f"""
CREATE TEMPORARY TABLE replaced_marks ON COMMIT DROP AS SELECT id, {ENTRY_COLUMNS} FROM marks;
CREATE TEMPORARY TABLE replaced_events ON COMMIT DROP AS SELECT id, at FROM audit_events;
ANALYZE replaced_marks
"""
_CONTINUES = """
SELECT EXISTS (SELECT FROM replaced_events
               WHERE (id, at) = (SELECT id, at FROM audit_events ORDER BY id DESC LIMIT 1))
"""
_IN_BACKUP = "EXISTS (SELECT FROM marks m WHERE (m.key, m.kind, m.at) = (replaced.key, replaced.kind, replaced.at))"
# The replaced entries are the later word on everything, but the approvals since the backup go with their requests.
_TAKE_ENTRIES = f"""
DELETE FROM replaced_marks replaced WHERE {UNLOCKS} AND NOT {_IN_BACKUP};
DELETE FROM marks;
INSERT INTO marks ({ENTRY_COLUMNS}) SELECT {ENTRY_COLUMNS} FROM replaced_marks ORDER BY id
"""
_ADD_REFUSALS = f"""
INSERT INTO marks ({ENTRY_COLUMNS})
SELECT {ENTRY_COLUMNS} FROM replaced_marks replaced WHERE NOT {UNLOCKS} AND NOT {_IN_BACKUP} ORDER BY id
"""


@dataclass(frozen=True)
class Lineage:
    """How to recognise a later state of the backup's database."""

    lookup_key: bytes
    unwrap: Callable[[bytes], bytes | None]  # opens a database's stored lookup key
    head: Seal | None  # a database that lacks it has been rewound itself


@dataclass(frozen=True)
class Replaced:
    key: DataKey
    rewound: bool
    erasures: list[tuple[datetime, Event]]
    horizon: datetime | None
    halts: list[asyncpg.Record]  # in effect
    deactivated: list[str]


async def set_aside(connection: asyncpg.Connection, lineage: Lineage) -> Replaced | None:
    """Before the tables are dropped. None if they are another installation's, or too damaged to read."""
    key, head = DataKey(lineage.lookup_key), lineage.head
    try:
        async with connection.transaction(isolation="read_committed"):
            wrapped = await connection.fetchval("SELECT sealed_lookup_key FROM keyring")
            if not wrapped or lineage.unwrap(wrapped) != lineage.lookup_key:
                return None
            await migrate(connection)
            for table in ("marks", "audit_events"):
                await encrypt_table(connection, key, table)
            await connection.execute(_SET_ASIDE)
            holds = "SELECT EXISTS (SELECT FROM audit_seals WHERE position = $1 AND chain_hash = $2)"
            rewound = head is not None and not await connection.fetchval(holds, head.position, head.chain_hash)
            erasures, noted = await _erasures(connection, key), await connection.fetchval(horizon.NOTED)
            in_effect = await connection.fetch(f"{halts.ROWS} WHERE in_effect")
            deactivated = await connection.fetchval("SELECT ARRAY(SELECT address FROM deactivated_accounts)")
            return Replaced(key, rewound, erasures, noted, in_effect, deactivated)
    except (asyncpg.PostgresError, StorageError):
        return None


async def _erasures(connection: asyncpg.Connection, key: DataKey) -> list[tuple[datetime, Event]]:
    """One whose record is erased itself lies before the horizon."""
    rows = await connection.fetch("SELECT at, content FROM audit_events WHERE kind = $1 ORDER BY id", HISTORY_ERASED)
    return [
        (at, Event(HISTORY_ERASED, None, facts))
        for at, content in rows
        if (facts := decode_content(key, HISTORY_ERASED, None, content))
    ]


async def carry_entries(connection: asyncpg.Connection, replaced: Replaced) -> bool:
    """After the backup is loaded. Returns whether the replaced database knew all that happened since it was taken."""
    await encrypt_table(connection, replaced.key, "marks")
    continues: bool = await connection.fetchval(_CONTINUES)
    await connection.execute(_TAKE_ENTRIES if continues else _ADD_REFUSALS)
    return continues and not replaced.rewound


async def carry_halts(connection: asyncpg.Connection, replaced: Replaced) -> None:
    """They strike nothing, since recovery ends every request and grant of the backup."""
    await connection.executemany(halts.PUT_IF_LATER, map(tuple, replaced.halts))


async def carry_leavers(connection: asyncpg.Connection, replaced: Replaced) -> None:
    """So that nobody has their rights back while the chat cannot be asked. The epochs must name the same accounts."""
    sql = "INSERT INTO deactivated_accounts SELECT unnest($1::text[]) ON CONFLICT DO NOTHING"
    await connection.execute(sql, replaced.deactivated)
    await connection.execute("UPDATE epochs SET fingerprint = configured || deactivated_digest()")


async def carry_erasures(connection: asyncpg.Connection, replaced: Replaced) -> Erasures:
    """Returns those to repeat. Their records go into the restored trail, where a further restore finds them."""
    await encrypt_table(connection, replaced.key, "audit_events")
    newest = await connection.fetchval("SELECT max(at) FROM audit_events WHERE isfinite(at)")
    later = [(at, event) for at, event in replaced.erasures if newest and at > newest]
    for at, event in later:
        await audit.append_within(connection, replaced.key, event, at)
    moments = [at for at, event in later if event.content["reviewer"] == EVERYONE]
    before = max(filter(None, [replaced.horizon, *moments]), default=None)
    if before:
        await horizon.advance(connection, before)
    people = {(event.content["reviewer"], event.content["by_operator"]) for _, event in later}
    return Erasures(
        reviewers=sorted(person for person in people if person[0] != EVERYONE),
        before=before,
        everything=bool(before and newest and before > newest),
    )
