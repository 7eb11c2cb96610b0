"""The HTTP sender against a real upstream that misbehaves."""

import asyncio
import logging

import pytest
from aiohttp import web

from sayso_bot.demo.standins.payments import PaymentService, hang_up
from sayso_bot.server.settings import read_config
from sayso_gate.features.calls import http
from sayso_gate.model.action import Action
from sayso_gate.model.call import CallResult, NotSent, Unknown
from sayso_gate.rules.results import LARGEST_RESULT_BYTES
from tests.support.harness import PEOPLE

KEY = "sk_test_4eC39HqLyjWDarjtT1zdp7dc"


@pytest.fixture
async def service():
    async with PaymentService(KEY) as service:
        yield service


@pytest.fixture
async def send(tmp_path):
    sender = http.HttpSender()

    async def send(service, method="POST", order="A-1"):
        (tmp_path / "sayso.toml").write_text(PEOPLE + service.config("agent").replace("POST", method))
        action = Action("refund", {"order": order, "amount": "12.50"})
        return await sender.send(read_config(tmp_path / "sayso.toml"), action, "the-id", None)

    yield send
    await sender.close()


async def test_the_call_arrives_as_it_was_built(service, send):
    assert (await send(service, order="a b:c@d;é 5%")).status == 200
    [call] = service.received
    assert (call.path, call.body) == ("/orders/a%20b%3Ac%40d%3B%C3%A9%205%25/refunds", '{"amount":"12.50"}')
    assert call.headers["Idempotency-Key"] == "the-id"


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "DELETE"])
async def test_a_lost_reply_on_a_reused_connection_is_not_sent_again(service, send, method):
    await send(service, method)
    service.reply = hang_up
    assert isinstance(await send(service, method), Unknown)
    assert len(service.received) == 2


async def test_a_refused_connection_certainly_sent_nothing(send):
    async with PaymentService(KEY) as gone:
        pass
    assert isinstance(await send(gone), NotSent)


async def test_no_redirect_proxy_or_cookie_is_taken_up(service, send, monkeypatch):
    async with PaymentService(KEY) as elsewhere:

        async def redirect(request):
            return web.Response(status=307, headers={"Location": elsewhere.url, "Set-Cookie": f"key={KEY}"})

        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        service.reply = redirect
        assert [await send(service), await send(service)] == [CallResult(307, "")] * 2
        assert not elsewhere.received
    assert "Cookie" not in service.received[1].headers


async def test_an_echo_reaches_neither_the_result_nor_the_log(service, send, caplog):
    async def echo(request):
        head = f"HTTP/1.1 401 {KEY}\r\nX-Key: {KEY}\r\nTransfer-Encoding: chunked\r\n\r\n"
        chunks = "".join(f"{len(part):x}\r\n{part}\r\n" for part in ("unknown: ", KEY[:9], KEY[9:]))
        request.transport.write(f"{head}{chunks}0\r\nX-Trailer: {KEY}\r\n\r\n".encode())
        request.transport.close()
        return web.Response()

    async def babble(request):
        request.transport.write(f"{KEY}\r\n\r\n".encode())
        return await hang_up(request)

    caplog.set_level(logging.DEBUG)
    service.reply = echo
    assert await send(service) == CallResult(401, "unknown: [credential]")
    async with PaymentService(KEY) as broken:
        broken.reply = babble
        outcome = await send(broken)
    assert isinstance(outcome, Unknown)
    assert not [text for text in (KEY, "12.50", "unknown: ") if text in caplog.text + outcome.cause]


async def test_an_endless_body_is_cut_at_its_size(service, send):
    async def flood(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b"." * 65536)

    service.reply = flood
    assert await send(service) == CallResult(200, "." * LARGEST_RESULT_BYTES, cut=True)


async def test_a_body_that_stalls_is_given_up_on(service, send, monkeypatch):
    async def stall(request):
        response = web.StreamResponse(status=201)
        await response.prepare(request)
        await response.write(f"... {KEY[:20]}".encode())
        await asyncio.Event().wait()

    monkeypatch.setattr(http, "BODY_SECONDS", 0.1)
    service.reply = stall
    outcome = await send(service)
    assert (outcome.status, outcome.cut) == (201, True)
    assert "... ".startswith(outcome.body)


async def test_a_timeout_is_no_failure(service, send, monkeypatch):
    monkeypatch.setattr(http, "STATUS_SECONDS", 0.1)
    service.answers_flow.clear()
    assert isinstance(await send(service), Unknown)


async def test_a_slow_upstream_holds_up_no_other(service, send, monkeypatch):
    monkeypatch.setattr(http, "MOST_CONNECTIONS", 2)
    service.answers_flow.clear()
    held = asyncio.gather(*(send(service) for _ in range(3)))
    await service.until_received(2)
    async with PaymentService(KEY) as other:
        assert (await send(other)).status == 200
    service.answers_flow.set()
    assert [outcome.status for outcome in await held] == [200] * 3
