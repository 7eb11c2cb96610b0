"""Who is away, in a chat platform's group, or deactivated. Every write raises one version, which replicas watch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sayso_gate.model.change import Event
from sayso_storage.audit import events as audit
from sayso_storage.db.database import Database

# From the clock, so that a rewound database never repeats a version that a replica has seen.
NEXT_VERSION = "UPDATE roster_version SET version = greatest(version + 1, extract(epoch FROM clock_timestamp()) * 1e6)"
# The groups that the single sign-on provider has named. Triggers on `sign_ins` raise the version for them.
_CLAIMED = """SELECT name, reviewer, max(expires_at) AS ends_at FROM sign_ins, unnest(groups) AS name
              WHERE kind = 'cookie' GROUP BY name, reviewer"""


@dataclass(frozen=True)
class Members:
    users: frozenset[str]
    checked_at: datetime


@dataclass(frozen=True)
class StoredRoster:
    version: int = -1
    absences: Mapping[str, datetime] = field(default_factory=dict)  # when each ends, by reviewer
    groups: Mapping[str, Members] = field(default_factory=dict)  # by address
    deactivated: Mapping[str, bool] = field(default_factory=dict)  # whether each account has been cleared, by address
    deactivated_digest: bytes = b""
    claimed: Mapping[tuple[str, str], datetime] = field(default_factory=dict)  # until when, by group and reviewer


async def read(database: Database) -> StoredRoster:
    async with database.connection() as connection, connection.transaction(isolation="repeatable_read"):
        version, digest = (await connection.fetch("SELECT version, deactivated_digest() FROM roster_version"))[0]
        deactivated = await connection.fetch("SELECT address, cleared FROM deactivated_accounts")
        absences = await connection.fetch("SELECT reviewer, ends_at FROM absences")
        groups = await connection.fetch("SELECT address, users, checked_at FROM group_members")
        claimed = await connection.fetch(_CLAIMED)
    return StoredRoster(
        version,
        {row["reviewer"]: row["ends_at"] for row in absences},
        {row["address"]: Members(frozenset(row["users"]), row["checked_at"]) for row in groups},
        {row["address"]: row["cleared"] for row in deactivated},
        digest,
        {(row["name"], row["reviewer"]): row["ends_at"] for row in claimed},
    )


async def set_absence(database: Database, reviewer: str, ends_at: datetime, event: Event, now: datetime) -> None:
    sql = "INSERT INTO absences VALUES ($1, $2) ON CONFLICT (reviewer) DO UPDATE SET ends_at = $2"
    await _write(database, sql, reviewer, ends_at, events=[(event, now)])


async def drop_absence(database: Database, reviewer: str, events: Sequence[tuple[Event, datetime]] = ()) -> None:
    await _write(database, "DELETE FROM absences WHERE reviewer = $1", reviewer, events=events)


async def drop_absences_before(database: Database, moment: datetime) -> None:
    await _write(database, "DELETE FROM absences WHERE ends_at < $1", moment)


async def set_members(database: Database, address: str, members: Members, events: Sequence[Event]) -> None:
    sql = (
        "INSERT INTO group_members VALUES ($1, $2, $3) ON CONFLICT (address) DO UPDATE SET users = $2, checked_at = $3"
    )
    dated = [(event, members.checked_at) for event in events]
    await _write(database, sql, address, sorted(members.users), members.checked_at, events=dated)


async def drop_groups(database: Database, addresses: Collection[str]) -> None:
    await _write(database, "DELETE FROM group_members WHERE address = ANY ($1)", list(addresses))


async def waiting_on(database: Database, routes: Collection[str]) -> list[str]:
    """The ids of these routes' pending requests, oldest first."""
    sql = "SELECT id FROM requests WHERE status = 'pending' AND route = ANY ($1) ORDER BY id"
    return [row["id"] for row in await database.fetch(sql, list(routes))]


async def _write(database: Database, sql: str, *args: object, events: Sequence[tuple[Event, datetime]] = ()) -> None:
    async with database.connection() as connection, connection.transaction():
        await connection.execute(NEXT_VERSION)
        await connection.execute(sql, *args)
        for event, at in events:
            await audit.append_within(connection, database.data_key, event, at)
