"""The blocking transport: `http.client`, with connections kept alive and shared safely between threads."""

import os
import weakref
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from socket import socket
from ssl import SSLWantReadError
from urllib.parse import urlsplit

from sayso.performing import perform
from sayso.steps import HttpCall, NoReply, Reply, Steps, T

# By process as well as by gate: a forked child must not talk over its parent's sockets.
_Pools = dict[tuple[int, str], list[HTTPConnection]]


class BlockingTransport:
    def __init__(self) -> None:
        self._idle: _Pools = {}  # Used only through single list and dict operations, which are atomic.
        weakref.finalize(self, _close_all, self._idle)

    def run(self, steps: Steps[T]) -> T:
        return perform(steps, self.send)

    def close(self) -> None:
        _close_all(self._idle)

    def send(self, call: HttpCall) -> Reply:
        try:
            return self._call(call)
        except (OSError, HTTPException, UnicodeError) as error:
            self.close()  # Whatever broke this connection has most likely broken the idle ones.
            raise NoReply(str(error) or type(error).__name__) from None

    def _call(self, call: HttpCall) -> Reply:
        url = urlsplit(call.base_url)
        idle = self._idle.setdefault((os.getpid(), call.base_url), [])
        try:
            connection = idle.pop()
        except IndexError:
            connection = (HTTPSConnection if url.scheme == "https" else HTTPConnection)(url.netloc)
        try:
            connection.timeout = call.timeout
            if connection.sock and not _is_quiet(connection.sock):
                connection.close()  # It connects again by itself.
            if connection.sock:
                connection.sock.settimeout(call.timeout)
            connection.request(call.method, url.path + call.path, call.body, call.headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.read())
        except BaseException:
            connection.close()
            raise
        idle.append(connection)
        return reply


def _is_quiet(sock: socket) -> bool:
    """Whatever came while it was idle, such as a proxy's 408, must not be taken for the next call's answer."""
    sock.setblocking(False)
    try:
        sock.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError | SSLWantReadError)
    return False


def _close_all(pools: _Pools) -> None:
    for idle in list(pools.values()):
        with suppress(IndexError):
            while True:
                idle.pop().close()
