"""The hook's own HTTP, against a loopback server that answers as gates and proxies do."""

import asyncio
import socket
from http.client import HTTPSConnection

import pytest

from sayso.address import locate
from sayso.errors import Unreachable
from sayso.hook.transport import send
from sayso.steps import HttpCall, NoReply, Reply

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"content-LENGTH:  7 \r\n\r\n" + b'{"a":1}'


def call_to(url, timeout=20, key="key"):
    return HttpCall("POST", url, "/v1/requests", {"Authorization": key}, b"{}", timeout)


async def exchange(answer, *, closes=True, timeout=20, heard=None):
    async def serve(reader, writer):
        request = await reader.readuntil(b"{}")
        if heard is not None:
            heard.append(request)
        writer.write(answer)
        if not closes:
            await reader.read()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/gate"
        return await asyncio.to_thread(send, call_to(url, timeout))


@pytest.mark.parametrize("answer", [SIZED, b'HTTP/1.0 200\r\n\r\n{"a":1}'])
async def test_each_way_to_end_an_answer_is_read(answer):
    heard = []
    assert await exchange(answer, heard=heard) == Reply(200, b'{"a":1}')
    assert heard[0].startswith(b"POST /gate/v1/requests HTTP/1.0\r\nHost: 127.0.0.1:")


async def test_an_answer_that_is_cut_anywhere_is_none():
    for length in range(len(SIZED)):
        with pytest.raises(NoReply, match="cut short"):
            await exchange(SIZED[:length])


@pytest.mark.parametrize(
    "answer",
    [
        b"SSH-2.0-OpenSSH\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\n" + SIZED,
        b"HTTP/1.1 fine\r\n\r\n",
        *(OK + b"Content-Length: %s\r\n\r\n{}" % size for size in (b"-1", b"+2", b"0_2", b"", b"9" * 30)),
        OK + b"Content-Length: 2\r\nContent-Length: 1\r\n\r\n{}",
        OK + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
        OK + b"Transfer-Encoding: gzip\r\n\r\n{}",
        OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{}\r\n0\r\n\r\n",
    ],
)
async def test_a_malformed_answer_is_none(answer):
    with pytest.raises(NoReply, match=r"not HTTP|unclear"):
        await exchange(answer)


async def test_an_answer_that_stalls_times_out():
    with pytest.raises(NoReply, match="timed out"):
        await exchange(SIZED[:-1], closes=False, timeout=0.05)


def test_nothing_is_sent_with_a_line_break_in_a_header_or_in_the_clear_to_https(monkeypatch):
    def refuse(_):
        raise OSError("by way of TLS")

    monkeypatch.setattr(HTTPSConnection, "connect", refuse)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(NoReply, match="control character"):
            send(call_to(f"http://{place}", key="a\r\nb: c"))
        with pytest.raises(NoReply, match="by way of TLS"):
            send(call_to(f"HTTPS://{place}"))


def test_a_gates_url_is_a_plain_web_address():
    for url in ("HTTP://[::1]:8470/a/b", "https://my_gate.example"):
        assert locate(url, "key").url == url
    for url in ("ftp://a", "http://", "http://a:0", "http://a:+1", "http://a:1:2", "http://[::1", "http://u@a", "a:1"):
        with pytest.raises(Unreachable, match="must look like"):
            locate(url, "key")
