"""Tells other replicas of answered requests and cancelled calls. It is only a hint: notifications get lost."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from itertools import product

import asyncpg

from sayso_storage.db.connecting import CONNECT_SECONDS, connect
from sayso_storage.db.database import CONNECTION_LOST, Database
from sayso_storage.db.errors import DatabaseUnavailable

TOPIC = "sayso_answered"
IDS_PER_NOTIFICATION = 300  # a payload must stay under 8,000 bytes
GATHER_SECONDS = 0.02  # this replica's own waiters go first, and one notification serves many answers
PING_SECONDS = 5
RECONNECT_SECONDS = 1


class Listener:
    def __init__(self, database: Database, on_answered: Callable[[str], None]) -> None:
        self._database = database
        self._subscribers = [on_answered]
        self._origin = secrets.token_hex(4)
        self._unsent: asyncio.Queue[str] = asyncio.Queue()

    def subscribe(self, hear: Callable[[str], None]) -> None:
        """Each subscriber hears every name, and ignores those that it does not know."""
        self._subscribers.append(hear)

    def announce(self, name: str) -> None:
        """A request's id, or another name that is no longer than one."""
        if not self._database.behind_pooler:
            self._unsent.put_nowait(name)

    async def send(self) -> None:
        """Apart from the transition: a NOTIFY inside a commit takes a lock that the whole server shares."""
        ids = [await self._unsent.get()]
        if self._unsent.qsize() < IDS_PER_NOTIFICATION:
            await asyncio.sleep(GATHER_SECONDS)
        ids += [self._unsent.get_nowait() for _ in range(min(self._unsent.qsize(), IDS_PER_NOTIFICATION))]
        with suppress(DatabaseUnavailable):
            await self._database.fetch("SELECT pg_notify($1, $2)", TOPIC, " ".join([self._origin, *ids]))

    async def listen(self) -> None:
        """Until the connection is lost."""
        if self._database.behind_pooler:  # LISTEN would stay behind on a server session that others share
            await asyncio.Future()
        with suppress(asyncpg.PostgresError, *CONNECTION_LOST):
            await self._listen()
        await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen(self) -> None:
        connection = await connect(self._database.url, command_timeout=CONNECT_SECONDS)
        try:
            await connection.add_listener(TOPIC, self._receive)
            while True:
                await asyncio.sleep(PING_SECONDS)
                await connection.execute("SELECT")
        finally:
            connection.terminate()

    def _receive(self, connection: object, pid: int, topic: str, payload: object) -> None:
        origin, *ids = str(payload).split(" ")
        if origin != self._origin:
            for name, hear in product(ids, self._subscribers):
                hear(name)
