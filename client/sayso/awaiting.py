"""The asyncio transport: aiohttp, with one pool of connections for each event loop that uses it."""

import asyncio
import atexit
import ssl
import weakref
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import cached_property
from typing import Any

import aiohttp
from yarl import URL

from sayso.steps import Await, HttpCall, NoReply, Pause, Reply, Step, Steps, T

_NO_TIMEOUT = aiohttp.ClientTimeout()  # Each call brings its own, which aiohttp would round up to whole seconds.


class _Pool(aiohttp.TCPConnector):
    async def connect(self, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        """aiohttp would take whatever came while a connection was idle, such as a proxy's 408, for the next answer."""
        connection = await super().connect(*args, **kwargs)
        if connection.protocol and connection.protocol.should_close:
            connection.close()
            raise aiohttp.ServerDisconnectedError("the server spoke before it was asked")
        return connection

    def __del__(self, _warnings: object = None) -> None:
        """Closing a client is optional, so a pool that outlives its event loop is nothing to warn about."""


_Lifetime = AsyncGenerator[aiohttp.ClientSession, None]
_Sessions = dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, _Lifetime]]

_lifetimes: weakref.WeakSet[_Lifetime] = weakref.WeakSet()


class AwaitingTransport:
    def __init__(self) -> None:
        self._sessions: _Sessions = {}
        weakref.finalize(self, _detach_all, self._sessions)

    async def run(self, steps: Steps[T], cancellation: asyncio.CancelledError | None = None) -> T:
        try:
            step = steps.throw(cancellation) if cancellation else next(steps)
            while True:
                try:
                    result = await self._perform(step)
                except asyncio.CancelledError as error:
                    # Shielded, because some frameworks cancel again at every await, which would stop the withdrawal.
                    return await asyncio.shield(self.run(steps, error))
                except BaseException as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as finished:
            value: T = finished.value
            return value

    async def close(self) -> None:
        if opened := self._sessions.pop(asyncio.get_running_loop(), None):
            await opened[1].aclose()

    async def _perform(self, step: Step) -> object:
        if isinstance(step, Await):
            return await step.awaitable
        if isinstance(step, Pause):
            await asyncio.sleep(step.seconds)
            return None
        try:
            async with asyncio.timeout(step.timeout):
                return await self._send(step)
        except TimeoutError:
            raise NoReply("timed out") from None
        except aiohttp.ClientResponseError:  # Its text quotes whatever the server sent.
            raise NoReply("the answer is not HTTP") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise NoReply(str(error) or type(error).__name__) from None

    async def _send(self, call: HttpCall) -> Reply:
        url = URL(call.base_url + call.path, encoded=True)
        tls = self._tls if url.scheme == "https" else True
        session, _ = self._sessions.get(asyncio.get_running_loop()) or await self._open()
        async with session.request(
            call.method, url, headers=call.headers, data=call.body, allow_redirects=False, ssl=tls
        ) as response:
            return Reply(response.status, await response.read())

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """aiohttp's own context is made on import, and would miss an SSL_CERT_FILE that the program sets later."""
        return ssl.create_default_context()

    async def _open(self) -> tuple[aiohttp.ClientSession, _Lifetime]:
        for other in list(self._sessions):
            if other.is_closed() and (left := self._sessions.pop(other, None)):
                left[0].detach()
        lifetime = _lifetime()
        opened = self._sessions[asyncio.get_running_loop()] = (await anext(lifetime), lifetime)
        _lifetimes.add(lifetime)
        return opened


async def _lifetime() -> _Lifetime:
    """A loop closes its async generators as it ends, so a client that nobody closes still leaks nothing."""
    # No limit: each waiter holds a connection, and would starve the other calls. No DNS cache: a gate may move.
    pool = _Pool(limit=0, use_dns_cache=False)
    try:
        yield aiohttp.ClientSession(
            connector=pool, connector_owner=False, cookie_jar=aiohttp.DummyCookieJar(), timeout=_NO_TIMEOUT
        )
    except GeneratorExit:
        await pool.close()
        raise


@atexit.register
def _end_lifetimes() -> None:
    """End each with its pool open. A loop that was left open would never close it, and Python would warn of that."""
    for lifetime in list(_lifetimes):
        with suppress(StopAsyncIteration, RuntimeError):  # RuntimeError: its loop is closing it already
            lifetime.asend(None).send(None)


def _detach_all(sessions: _Sessions) -> None:
    """A session that is dropped while it has an open pool would warn. The pool's own lifetime closes that."""
    for session, _ in list(sessions.values()):
        session.detach()
