"""Clients that connect and then do nothing."""

import asyncio
import resource
import socket
from contextlib import suppress

import pytest
from yarl import URL

from sayso_bot.server import connections
from tests.support.harness import key_of
from tests.support.waiting import eventually, start_waiting

HEADERS = f"HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key_of('agent')}\r\n"
STALLED = f"POST /v1/requests {HEADERS}Content-Length: 9\r\n\r\n"


async def test_a_client_that_never_reads_its_answers_is_cut_off(gate, monkeypatch):
    monkeypatch.setattr(connections, "WRITE_SECONDS", 0.05)
    request = await gate.ask(args={"text": "a b " * 100_000})
    call = f"GET /v1/requests/{request['id']} {HEADERS}\r\n"

    def is_cut_off():
        try:
            with suppress(BlockingIOError):
                client.send(call.encode())
        except ConnectionError:
            return True

    with socket.create_connection(("127.0.0.1", URL(gate.url).port)) as client:
        client.setblocking(False)
        await eventually(is_cut_off)
    assert (await gate.get(request))["status"] == "pending"


@pytest.mark.parametrize("sent", [b"", STALLED.encode()], ids=["silent", "stalled"])
async def test_near_the_file_limit_the_oldest_idle_connections_go_and_a_waiter_stays(gate, send_raw, monkeypatch, sent):
    request = await gate.ask()
    waiting = await start_waiting(gate, request)
    monkeypatch.setattr(resource, "getrlimit", lambda _: (60, 60))
    (oldest, _), *_, (newest, _) = _held = [await send_raw(gate, sent) for _ in range(40)]

    with suppress(ConnectionResetError):
        assert await asyncio.wait_for(oldest.read(), 20) == b""
    assert not newest.at_eof()
    (await gate.decide(request)).expect(200)
    assert (await waiting)["status"] == "approved"
