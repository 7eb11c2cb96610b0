"""The hook's transport. Importing `http.client` takes as long as all else in a call, so plain HTTP does without it."""

from __future__ import annotations

import _socket  # `socket` only adds conveniences, and is slow to import
import io
from collections.abc import Callable
from contextlib import closing
from functools import cache

from sayso.performing import perform
from sayso.stdlib import Any
from sayso.steps import HttpCall, NoReply, Reply, Steps, T
from sayso.urls import GateUrl, parse_gate_url

_LONGEST_LINE = 65_536
_LARGEST_ANSWER = 2**30
_CUT_SHORT = "its answer was cut short"
_NOT_HTTP = "its answer is not HTTP"


def run(steps: Steps[T]) -> T:
    return perform(steps, send)


def send(call: HttpCall) -> Reply:
    url = parse_gate_url(call.base_url)
    if url.scheme == "https":
        return _tls_sender()(call)
    body = call.body or b""
    headers = {"Host": url.authority, "Connection": "close", "Accept-Encoding": "identity", **call.headers}
    lines = [f"{call.method} {url.path}{call.path} HTTP/1.1", *(f"{name}: {text}" for name, text in headers.items())]
    try:
        if not all(map(str.isprintable, lines)):
            raise ValueError("a header holds a control character")
        with closing(_connect(url, call.timeout)) as sock:
            sock.sendall("\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode() + body)
            return _reply(io.BufferedReader(_Incoming(sock)))
    except (OSError, ValueError) as error:
        raise NoReply(str(error)) from None


@cache
def _tls_sender() -> Callable[[HttpCall], Reply]:
    from sayso.blocking import BlockingTransport

    return BlockingTransport().send


def _connect(url: GateUrl, timeout: float) -> _socket.socket:
    """To the first of the host's addresses that answers: `localhost` may have two."""
    failure = OSError(f"{url.host} has no address")
    for family, kind, protocol, _, address in _socket.getaddrinfo(url.host.encode(), url.port, 0, _socket.SOCK_STREAM):
        sock = None
        try:
            sock = _socket.socket(family, kind, protocol)
            sock.settimeout(timeout)
            sock.connect(address)
            return sock
        except OSError as error:
            failure = error
            if sock:
                sock.close()
    raise failure


class _Incoming(io.RawIOBase):
    def __init__(self, sock: _socket.socket) -> None:
        self._sock = sock

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._sock.recv_into(buffer)


def _reply(stream: io.BufferedReader) -> Reply:
    version, _, rest = _line(stream).partition(b" ")
    if version not in (b"HTTP/1.0", b"HTTP/1.1"):
        raise ValueError(_NOT_HTTP)
    status = _number(rest.partition(b" ")[0], 10)
    fields = [line.lower().partition(b":") for line in iter(lambda: _line(stream), b"")]
    if status < 200:  # An interim answer, such as `100 Continue`.
        return _reply(stream)
    framing = {(name, value.strip()) for name, _, value in fields if name in (b"content-length", b"transfer-encoding")}
    match list(framing):
        case []:
            return Reply(status, stream.read())
        case [(b"content-length", length)]:
            return Reply(status, _exactly(stream, _number(length, 10)))
        case [(b"transfer-encoding", b"chunked")]:
            return Reply(status, b"".join(iter(lambda: _chunk(stream), b"")))
    raise ValueError("the length of its answer is unclear")


def _chunk(stream: io.BufferedReader) -> bytes:
    """Empty at the end. Trailers stay unread, since the connection is not used again."""
    chunk = _exactly(stream, _number(_line(stream).partition(b";")[0].rstrip(), 16))
    if chunk and _line(stream):
        raise ValueError(_NOT_HTTP)
    return chunk


def _line(stream: io.BufferedReader) -> bytes:
    if not (line := stream.readline(_LONGEST_LINE)).endswith(b"\n"):
        raise ValueError(_CUT_SHORT)
    return line.rstrip(b"\r\n")


def _exactly(stream: io.BufferedReader, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise ValueError(_CUT_SHORT)
    return data


def _number(digits: bytes, base: int) -> int:
    if not digits or digits.lower().strip(b"0123456789abcdef"[:base]) or int(digits, base) > _LARGEST_ANSWER:
        raise ValueError(_NOT_HTTP)
    return int(digits, base)
