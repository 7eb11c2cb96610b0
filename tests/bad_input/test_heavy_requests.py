"""Slow, large and compressed requests."""

import asyncio
import gzip
import io
import json
import re
import sys
import zlib
from collections import Counter
from pathlib import Path

import pytest

from sayso_gate.api import body
from sayso_gate.api.body import MAX_BODY_BYTES, MIB
from tests.support.harness import PEOPLE, SECRET_KEY, Api, http_session, key_of
from tests.support.waiting import eventually, start_waiting

ASK = b'{"action": {"tool": "t", "args": {}}}'
MOST_GROWTH = 300 * MIB


def head(length, path="/v1/requests", who="agent"):
    headers = f"Host: localhost\r\nAuthorization: Bearer {key_of(who)}\r\nContent-Length: {length}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode()


async def status_of(reader):
    return int((await reader.readline()).split()[1])


def send(gate, data, who="agent", **headers):
    return gate.call(who, "POST", "/v1/requests", data=io.BytesIO(data), headers=headers)


def peak_memory(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


async def test_trickled_headers_are_cut_off_but_a_wait_is_not(open_gate, send_raw, monkeypatch):
    monkeypatch.setattr(body, "HEADER_SECONDS", 0.3)
    gate = await open_gate()
    gate.session.headers["Connection"] = "close"  # or the gate might close an idle connection just as it is reused
    waiting = await start_waiting(gate, request := await gate.ask())
    for before in (b"", b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"):
        reader, writer = await send_raw(gate, before + b"GET /healthz HTTP/1.1\r\nX: ")
        closed = asyncio.create_task(reader.read())
        async with asyncio.timeout(20):
            while not (await asyncio.wait([closed], timeout=0.05))[0]:
                writer.write(b"x")
        assert isinstance(closed.exception(), ConnectionError | None)
    (await gate.decide(request)).expect(200)
    assert (await waiting)["status"] == "approved"


@pytest.mark.parametrize("path", ["/v1/requests", "/inbox/sign-out"])
async def test_a_body_that_stalls_gets_408(gate, send_raw, monkeypatch, path):
    monkeypatch.setattr(body, "BODY_SECONDS", 0.05)
    reader, _ = await send_raw(gate, head(100, path) + b"{")
    assert await status_of(reader) == 408


async def test_a_refusal_that_needs_no_body_does_not_wait_for_it(gate, send_raw):
    for start, status in [
        (head(100, who="nobody"), 401),
        (head(100, "/nowhere"), 404),
        (head(MAX_BODY_BYTES + 1), 413),
        (head(MIB + 1, "/inbox/sign-out"), 413),
    ]:
        reader, _ = await send_raw(gate, start)
        assert await status_of(reader) == status


async def test_a_compressed_body_must_be_whole(gate):
    (await send(gate, gzip.compress(ASK), **{"Content-Encoding": "gzip"})).expect(201)
    (await send(gate, zlib.compress(ASK), **{"Content-Encoding": "deflate"})).expect(201)
    for data in (ASK, gzip.compress(ASK)[:-4], gzip.compress(ASK) * 2):
        assert (await send(gate, data, **{"Content-Encoding": "gzip"})).refusal == (400, "bad_body")


async def test_stalled_large_bodies_hold_up_only_large_ones_and_only_while_they_last(open_gate, send_raw, monkeypatch):
    monkeypatch.setattr(body, "KEYED_BUDGET_BYTES", MIB)
    gate = await open_gate()

    async def until_a_large_body_gets(status):
        return await eventually(lambda: send(gate, b"{}".ljust(MIB // 8)), lambda reply: reply.status == status)

    _, writer = await send_raw(gate, head(3 * MIB) + b" " * 2 * MIB)
    assert (await until_a_large_body_gets(503)).json["code"] == "busy"
    (await gate.claim(await gate.approved())).expect(200)
    writer.transport.abort()
    await until_a_large_body_gets(422)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
async def test_memory_stays_capped_under_heavy_requests(start_gate, database_url, send_raw):
    process = await start_gate(f'database = {json.dumps(database_url)}\nsecret_keys = ["{SECRET_KEY}"]\n{PEOPLE}')
    at_rest = peak_memory(process.pid)
    bomb, padding = gzip.compress(bytes(64 * MIB)), b" " * (MAX_BODY_BYTES - 1)
    async with http_session() as session:
        gate = Api(process.url, session)
        replies = await asyncio.gather(
            *(send(gate, bomb, who, **{"Content-Encoding": "gzip"}) for who in ["agent", None] * 25),
            *(send(gate, data) for data in [b"[" * MIB, b"[" + b"{}," * (MIB // 2) + b"0]", padding + b"  "] * 5),
        )
        stalled = [await send_raw(gate, head(MAX_BODY_BYTES) + padding) for _ in range(100)]
        await asyncio.gather(*(writer.drain() for _, writer in stalled))
        (await gate.claim(await gate.approved())).expect(200)
    peak = peak_memory(process.pid)
    print(f"{at_rest // MIB} MiB at rest, {peak // MIB} MiB at the peak", Counter(reply.status for reply in replies))
    assert {reply.status for reply in replies} <= {400, 401, 413, 422, 503}
    assert peak - at_rest < MOST_GROWTH
