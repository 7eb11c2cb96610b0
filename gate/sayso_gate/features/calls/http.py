"""Sends a declared tool's HTTP request, at most once. Nothing of a request or its answer is logged or quoted."""

import asyncio
import socket
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from functools import cached_property

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from sayso.traceparent import trace_headers
from sayso_gate.engine.workers import offload
from sayso_gate.model.action import Action
from sayso_gate.model.call import NotSent, Outcome, Unknown
from sayso_gate.model.errors import Busy, Invalid
from sayso_gate.rules.calls import http_request
from sayso_gate.rules.config import Config
from sayso_gate.rules.results import GZIP_MAGIC, LARGEST_RESULT_BYTES, Answer, decompressed, result_of

CONNECT_SECONDS = 10  # with any wait for a free connection
STATUS_SECONDS = 90  # from the start
BODY_SECONDS = 30  # from the status
MOST_CONNECTIONS = 2000  # to each upstream

# Servers close idle connections after two seconds or more. A call on one that is just closing has no known outcome.
_IDLE_SECONDS = 1
# Every call may buffer a small answer, but only so many of an upstream's read a large one at a time.
_SMALL_BYTES = 16 * 1024
_MOST_LARGE_READS = 32


class _Dropped(Exception):
    """The connection ended before the status came."""


class HttpSender:
    def __init__(self) -> None:
        self._large_reads: defaultdict[URL, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_MOST_LARGE_READS)
        )

    async def send(self, config: Config, action: Action, idempotency_key: str, traceparent: str | None) -> Outcome:
        """`config` must be the one under which the action was claimed."""
        try:
            request = http_request(config, action, idempotency_key)
        except Invalid:
            return NotSent("The arguments no longer fit the tool.")
        url = URL(request.url, encoded=True)  # or yarl would undo some escapes, and resolve dots
        headers = trace_headers(traceparent) | request.headers
        try:
            async with asyncio.timeout(STATUS_SECONDS):
                response = await self._session.request(
                    request.method, url, headers=headers, data=request.body, allow_redirects=False
                )
        except aiohttp.ClientSSLError:
            return NotSent("No secure connection to the service could be made. Check its certificate.")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            return NotSent("The service could not be reached.")
        except TimeoutError:
            return Unknown(f"The service did not answer within {STATUS_SECONDS} seconds.")
        except (_Dropped, aiohttp.ClientError):
            return Unknown("The service's answer was lost or unreadable.")
        async with response, AsyncExitStack() as turn:
            answer = decompressed(await self._read(response, turn))
            try:
                return await offload(len(answer.body), result_of, answer, request.secret)
            except Busy:  # the status is known all the same
                return result_of(Answer(answer.status, b"", cut=True), None)

    async def close(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

    async def _read(self, response: aiohttp.ClientResponse, turn: AsyncExitStack) -> Answer:
        """The status tells what became of the call, so a body that breaks off or never ends is only cut."""
        body, is_whole = bytearray(), False
        with suppress(TimeoutError, aiohttp.ClientError, HttpProcessingError):
            async with asyncio.timeout(BODY_SECONDS):
                is_whole = await _read_into(body, response, _SMALL_BYTES)
                if not is_whole or body.startswith(GZIP_MAGIC) or "Content-Encoding" in response.headers:
                    await turn.enter_async_context(self._large_reads[response.url.origin()])
                    is_whole = await _read_into(body, response, LARGEST_RESULT_BYTES)
        encoding = ",".join(response.headers.getall("Content-Encoding", ()))
        return Answer(response.status, bytes(body), not is_whole, response.charset, encoding)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, limit_per_host=MOST_CONNECTIONS, keepalive_timeout=_IDLE_SECONDS, socket_factory=_socket
            ),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
            headers={"User-Agent": "sayso", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,  # no proxy variables, and no .netrc
            auto_decompress=False,
            read_bufsize=_SMALL_BYTES // 2,
            middlewares=(_never_again,),
        )


async def _never_again(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """After these two errors aiohttp would repeat a GET, PUT or DELETE by itself, so it must not see them."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise _Dropped from None


async def _read_into(body: bytearray, response: aiohttp.ClientResponse, most: int) -> bool:
    """Whether the body ended within `most` bytes."""
    while len(body) <= most:
        if not (chunk := await response.content.read(_SMALL_BYTES // 2)):
            return True
        body += chunk
    return False


def _socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """With a small buffer, since the event loop takes all that is in it, whether or not anyone is reading."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SMALL_BYTES)
    return made
