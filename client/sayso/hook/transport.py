"""The hook's transport. `http.client` is slow to import, so a gate on this machine is called over a bare socket."""

import _socket  # `socket` only adds conveniences, and is slow to import
import re
from contextlib import closing
from urllib.parse import urlsplit

from sayso.performing import perform
from sayso.steps import HttpCall, NoReply, Reply, Steps, T


def run(steps: Steps[T]) -> T:
    return perform(steps, send)


def send(call: HttpCall) -> Reply:
    url, body = urlsplit(call.base_url), call.body or b""
    if (url.scheme, url.hostname) != ("http", "127.0.0.1"):
        from sayso.blocking import BlockingTransport

        return BlockingTransport().send(call)
    headers = {"Host": url.netloc, "Content-Length": len(body), **call.headers}
    # In HTTP/1.0 an answer has no chunks and no interim part, and the connection closes at its end.
    lines = [f"{call.method} {url.path}{call.path} HTTP/1.0", *(f"{name}: {text}" for name, text in headers.items())]
    if not all(map(str.isprintable, lines)):
        raise NoReply("a header holds a control character")
    try:
        with closing(_socket.socket()) as sock:
            sock.settimeout(call.timeout)
            sock.connect((url.hostname, url.port or 80))
            sock.sendall("\r\n".join([*lines, "", ""]).encode() + body)
            return _reply(b"".join(iter(lambda: sock.recv(65_536), b"")))
    except OSError as error:
        raise NoReply(str(error)) from None


def _reply(answer: bytes) -> Reply:
    head, blank_line, body = answer.partition(b"\r\n\r\n")
    first, *fields = head.lower().split(b"\r\n")
    if not (blank_line and (status := re.match(rb"http/1\.[01] ([2-5]\d\d)\b", first))):
        raise NoReply("its answer was cut short or is not HTTP")
    for name, _, value in (field.partition(b":") for field in fields):
        if name == b"transfer-encoding" or (name == b"content-length" and value.strip() != b"%d" % len(body)):
            raise NoReply("its answer was cut short or its length is unclear")
    return Reply(int(status[1]), body)
