"""A loopback TCP proxy in front of Postgres, which fails in the ways that a network does."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import parse_qsl, urlencode, urlsplit

_ASKS_FOR_TLS = (80877103).to_bytes(4)
_PARSE, _BIND = b"P", b"B"
_TRANSITION = b"commit_changes("  # the one statement through which requests are written
_COMMITTED = b"Z\0\0\0\x05I"  # ReadyForQuery, with no transaction open
_HEADER = 5  # a message's kind and length
_CHUNK = 2**16
_HUNG_UP = (OSError, asyncio.IncompleteReadError)


@dataclass(eq=False)
class _Link:
    """One client's connection."""

    ends: list[asyncio.StreamWriter]
    silent: bool
    transitions: set[bytes] = field(default_factory=set)  # names of prepared statements
    reply_lost: asyncio.Event | None = None

    def cut(self) -> None:
        for end in self.ends:
            end.transport.abort()


class PostgresProxy:
    """Use it with `async with`, and give a gate `url` in place of `database_url`. It speaks no TLS."""

    url: str

    def __init__(self, database_url: str) -> None:
        self.lead_to(database_url)
        self._links: dict[_Link, asyncio.Task[None]] = {}
        self._refusing = self._silent = False
        self._next_reply_lost: asyncio.Event | None = None

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        user, at, _ = self._database.netloc.rpartition("@")
        netloc = f"{user}{at}127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.url = self._database._replace(netloc=netloc, query=urlencode(self._options)).geturl()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.refuse()
        await asyncio.gather(*self._links.values())

    def lead_to(self, database_url: str) -> None:
        """Send new connections to this server, as after a failover. `url` stays the same."""
        self._database = urlsplit(database_url)
        self._options = dict(parse_qsl(self._database.query))
        self._host = self._options.pop("host", self._database.hostname or "127.0.0.1")
        self._port = int(self._options.pop("port", self._database.port or 5432))

    def cut(self) -> None:
        """Drop every open connection. New ones work."""
        for link in self._links:
            link.cut()

    def refuse(self) -> None:
        """Drop every open connection, and each new one until `resume`."""
        self._refusing = True
        self.cut()

    def go_silent(self) -> None:
        """Swallow everything without hanging up: on open connections for good, and on those made before `resume`."""
        self._silent = True
        for link in self._links:
            link.silent = True

    def resume(self) -> None:
        self._refusing = self._silent = False

    def lose_next_commit_reply(self) -> asyncio.Event:
        """Let the next write of a request commit, and hang up in place of its reply. The event is set then."""
        self._next_reply_lost = self._next_reply_lost or asyncio.Event()
        return self._next_reply_lost

    def _accept(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        link = _Link([to_client], self._silent)
        if self._refusing:
            link.cut()
        else:
            self._links[link] = asyncio.create_task(self._relay(link, from_client, to_client))

    async def _relay(self, link: _Link, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        replies = None
        with suppress(*_HUNG_UP):
            while (opening := await _read_sized(from_client))[4:] == _ASKS_FOR_TLS:
                if not link.silent:
                    to_client.write(b"N")
            if link.silent:
                await from_client.read()
            else:
                from_server, to_server = await self._dial()
                link.ends.append(to_server)
                to_server.write(opening)
                replies = asyncio.create_task(_pass_replies(link, from_server, to_client))
                await self._pass_calls(link, from_client, to_server)
        link.cut()
        if replies:
            await replies
        del self._links[link]

    async def _dial(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self._host.startswith("/"):
            return await asyncio.open_unix_connection(f"{self._host}/.s.PGSQL.{self._port}")
        return await asyncio.open_connection(self._host, self._port)

    async def _pass_calls(self, link: _Link, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """What arrives together goes on together: a write for each message would cost more than all the rest."""
        unread = b""
        while received := await reader.read(_CHUNK):
            if link.silent or writer.is_closing():
                continue
            unread += received
            while len(unread) >= _HEADER and len(unread) >= (end := 1 + int.from_bytes(unread[1:_HEADER])):
                self._notice(link, unread[:1], unread[_HEADER:end])
                unread = unread[end:]
            writer.write(received)

    def _notice(self, link: _Link, kind: bytes, body: bytes) -> None:
        if kind == _PARSE:
            name, sql, _ = body.split(b"\0", 2)
            (link.transitions.add if _TRANSITION in sql else link.transitions.discard)(name)
        elif kind == _BIND and self._next_reply_lost and body.split(b"\0", 2)[1] in link.transitions:
            link.reply_lost, self._next_reply_lost = self._next_reply_lost, None


async def _pass_replies(link: _Link, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    withheld = b""
    with suppress(*_HUNG_UP):
        while received := await reader.read(_CHUNK):
            if link.reply_lost:
                if (withheld := withheld + received).endswith(_COMMITTED):
                    break
            elif not (link.silent or writer.is_closing()):
                writer.write(received)
    if not link.silent:
        writer.close()
    if link.reply_lost:
        link.reply_lost.set()


async def _read_sized(reader: asyncio.StreamReader) -> bytes:
    """A message of Postgres's protocol, from its length on."""
    size = await reader.readexactly(4)
    return size + await reader.readexactly(int.from_bytes(size) - 4)
