"""What `sayso doctor` reads, in one read-only transaction on a database that it does not migrate."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

import asyncpg

from sayso_gate.model.keys import DataKey
from sayso_gate.model.request import CardSlot
from sayso_storage.audit.chain import LAST_SEAL, Seal
from sayso_storage.channel_status import CURRENT_STATUSES, Status, decode_status
from sayso_storage.db.connecting import connect
from sayso_storage.db.database import CONNECTION_LOST, STATEMENT_SECONDS, first_connection
from sayso_storage.db.errors import StorageError
from sayso_storage.db.migrate import missing_migrations, read_migrations
from sayso_storage.epochs import LATEST_EPOCH
from sayso_storage.learning import IS_HELD
from sayso_storage.requests.detail import decode_detail
from sayso_storage.upgrade import ANY_PLAIN_HISTORY

RECENT_REQUESTS = 1000
RECENT = timedelta(days=7)

_BACKLOGS = """
SELECT lane, kind, count(*), now() - min(created_at), (array_agg(failure ORDER BY attempts DESC, failure))[1]
FROM outbox GROUP BY lane, kind ORDER BY lane, kind
"""
_RECENT_REQUESTS = """
SELECT id, detail FROM (SELECT id, detail, changed_at FROM requests ORDER BY id DESC LIMIT $1) recent
WHERE changed_at > now() - $2::interval ORDER BY id
"""


@dataclass(frozen=True)
class Backlog:
    """The jobs of one kind that wait in one lane."""

    lane: str
    kind: str
    jobs: int
    age: timedelta  # of the oldest
    failure: str | None


@dataclass(frozen=True)
class Vitals:
    missing_migrations: int  # while any is missing, the tables are not what this release knows, and are not read
    sealed_lookup_key: bytes | None = None
    epoch: bytes | None = None  # the fingerprint of the rights in force
    last_seal: Seal | None = None
    unsealed_for: timedelta | None = None
    learning_held: bool = False
    backlogs: list[Backlog] = field(default_factory=list)
    last_cards: dict[tuple[str, str], CardSlot] = field(default_factory=dict)  # by channel and chat
    statuses: list[tuple[str, Status]] = field(default_factory=list)  # of each running replica, by channel


Unwrap = Callable[[bytes], DataKey | None]  # is given the sealed lookup key


async def read_vitals(url: str, unwrap: Unwrap) -> Vitals:
    with first_connection():
        connection = await connect(url, command_timeout=STATEMENT_SECONDS)
    try:
        await connection.execute("BEGIN READ ONLY")
        return await _read(connection, unwrap)
    except (asyncpg.PostgresError, *CONNECTION_LOST) as error:
        raise StorageError(f"cannot be read: {str(error) or type(error).__name__}") from None
    finally:
        connection.terminate()


async def _read(connection: asyncpg.Connection, unwrap: Unwrap) -> Vitals:
    if missing := await missing_migrations(connection, read_migrations()):
        return Vitals(len(missing))
    if await connection.fetchval(ANY_PLAIN_HISTORY):  # an upgrade was cut short
        return Vitals(missing_migrations=1)
    seal = await connection.fetchrow(LAST_SEAL)
    sealed_lookup_key = await connection.fetchval("SELECT sealed_lookup_key FROM keyring")
    key = unwrap(sealed_lookup_key) if sealed_lookup_key else None
    rows = await connection.fetch(_RECENT_REQUESTS, RECENT_REQUESTS, RECENT)
    cards = (card for row in rows if key and (request := decode_detail(key, *row)) for card in request.cards)
    return Vitals(
        missing_migrations=0,
        sealed_lookup_key=sealed_lookup_key,
        epoch=await connection.fetchval(f"SELECT configured {LATEST_EPOCH}"),
        last_seal=Seal(*seal) if seal else None,
        unsealed_for=await connection.fetchval(
            "SELECT now() - at FROM audit_events WHERE position IS NULL ORDER BY id LIMIT 1"
        ),
        learning_held=await connection.fetchval(IS_HELD),
        backlogs=[Backlog(*row) for row in await connection.fetch(_BACKLOGS)],
        last_cards={(card.channel, card.chat): card for card in cards},
        statuses=[(channel, decode_status(text)) for channel, text in await connection.fetch(CURRENT_STATUSES)],
    )
