"""Both transports on the wire, against loopback servers that answer byte by byte as they are told."""

import asyncio
import json
import re
import ssl
import sys
from contextlib import AsyncExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sayso import AsyncGate, NotApproved
from sayso.awaiting import AwaitingTransport
from sayso.errors import Unreachable
from sayso.steps import HttpCall, NoReply

KEY = "a-requester-key"
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def body(request_id):
    return json.dumps({"id": request_id, "status": "pending"}).encode()


def whole(request_id):
    return OK + b"Content-Length: %d\r\n\r\n%s" % (len(body(request_id)), body(request_id))


def chunks(data):
    return b"".join(b"1\r\n%c\r\n" % byte for byte in data)


async def send(call):
    def steps():
        return (yield call)

    transport = AwaitingTransport()
    try:
        return await transport.run(steps())
    finally:
        await transport.close()


@pytest.fixture
async def serve():
    """A server that sends these answers in turn, the last one for ever. None is no answer."""

    async def serve(*answers, then_close=False, tls=None):
        seen = SimpleNamespace(heads=[], writers=[], asked=asyncio.Event(), left=asyncio.Event())

        async def talk(reader, writer):
            seen.writers.append(writer)
            stack.callback(writer.transport.abort)
            with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
                while True:
                    head = await reader.readuntil(b"\r\n\r\n")
                    writer.write(answers[min(len(seen.heads), len(answers) - 1)] or b"")
                    seen.heads.append(head.decode())
                    seen.asked.set()
                    if then_close:
                        break
            seen.left.set()

        server = await stack.enter_async_context(await asyncio.start_server(talk, "127.0.0.1", 0, ssl=tls))
        seen.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return seen

    async with AsyncExitStack() as stack:
        yield serve


@pytest.fixture
def certify(tmp_path, monkeypatch):
    """A server's side of TLS, with a throwaway certificate."""

    def certify(address="127.0.0.1", trusted=True):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name, day = x509.Name.from_rfc4514_string("CN=throwaway"), timedelta(days=1)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
            .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem, path = serialization.Encoding.PEM, tmp_path / "throwaway.pem"
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path.write_bytes(certificate.public_bytes(pem) + private)
        monkeypatch.setenv("SSL_CERT_FILE", str(path if trusted else tmp_path / "none.pem"))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)
        return context

    return certify


@pytest.fixture
def once(connect, slow_answers_allowed):
    """A client that does not try again."""
    return lambda url, key=KEY: connect(url, key, reconnect_for=0)


async def test_https_with_a_trusted_certificate_serves_calls_on_one_connection(serve, certify, connect):
    server = await serve(whole("a"), whole("b"), tls=certify())
    client = connect(server.url, KEY)
    assert [(await client.get(name)).id for name in "ab"] == ["a", "b"]
    assert len(server.writers) == 1


@pytest.mark.parametrize("flaw", [{"trusted": False}, {"address": "127.0.0.2"}], ids=["untrusted", "another's"])
async def test_the_key_is_not_sent_past_a_bad_certificate(serve, certify, once, flaw):
    server = await serve(whole("a"), tls=certify(**flaw))
    with pytest.raises(Unreachable, match="certificate verify failed"):
        await once(server.url).get("a")
    assert not server.heads


async def test_a_chunked_answer_is_put_together_and_its_connection_kept(serve, connect):
    server = await serve(CHUNKED + chunks(body("a")) + b"0\r\n\r\n", whole("b"))
    client = connect(server.url, KEY)
    assert [(await client.get(name)).id for name in "ab"] == ["a", "b"]
    assert len(server.writers) == 1


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
async def test_an_answer_may_end_by_closing(serve, certify, connect, secure):
    answers = OK + b"\r\n" + body("a"), b"HTTP/1.0 200 OK\r\n\r\n" + body("b")
    server = await serve(*answers, then_close=True, tls=certify() if secure else None)
    client = connect(server.url, KEY)
    assert [(await client.get(name)).id for name in "ab"] == ["a", "b"]


async def test_an_interim_answer_is_passed_over(serve, connect):
    server = await serve(b"HTTP/1.1 100 Continue\r\n\r\n" + whole("a"))
    assert (await connect(server.url, KEY).get("a")).id == "a"


@pytest.mark.parametrize(
    "answer",
    [b"", b"SSH-2.0-other\r\n", b"\x00\xff" * 50, OK + b"Content-Length: 99\r\n\r\n{}", CHUNKED + chunks(b"{}")],
    ids=["nothing", "another protocol", "bytes", "short of its length", "no last chunk"],
)
async def test_junk_or_half_an_answer_is_no_answer(serve, once, answer):
    server = await serve(answer, then_close=True)
    with pytest.raises(Unreachable):
        await once(server.url).get("a")


async def test_a_connection_closed_while_idle_is_replaced(serve, connect):
    server = await serve(whole("a"), whole("b"))
    client = connect(server.url, KEY)
    await client.get("a")
    server.writers[0].close()
    await server.left.wait()
    assert (await client.get("b")).id == "b"


async def test_the_path_of_the_url_comes_before_every_call(serve, connect):
    server = await serve(whole("a"))
    await connect(f"{server.url}/behind/proxy/", KEY).get("a/b c")
    assert server.heads[0].startswith("GET /behind/proxy/v1/requests/a%2Fb%20c HTTP/1.1\r\n")
    assert re.findall(r"Host: (.*)\r", server.heads[0]) == [server.url.removeprefix("http://")]


@pytest.mark.parametrize("key", ["secret\r\nX-Other: 1", "secret\x00key", "secret\x7fkey"])
async def test_a_key_with_a_control_character_is_neither_sent_nor_shown(serve, once, key):
    server = await serve(whole("a"))
    with pytest.raises(NotApproved, match="SAYSO_KEY") as raised:
        await once(server.url, key).get("a")
    assert "secret" not in str(raised.value)
    assert not server.writers


async def test_a_header_with_a_line_break_is_not_sent(serve):
    server = await serve(whole("a"))
    with pytest.raises(NoReply, match="control character"):
        await send(HttpCall("GET", server.url, "/", {"Idempotency-Key": "a\r\nb: c"}, None, 20))
    assert not server.heads


async def test_a_cancelled_call_hangs_up_and_the_next_gets_its_own_answer(serve):
    server = await serve(None, whole("b"))
    async with AsyncGate(server.url, KEY) as client, asyncio.timeout(10):
        call = asyncio.create_task(client.get("a"))
        await server.asked.wait()
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        await server.left.wait()
        assert (await client.get("b")).id == "b"


async def test_an_answer_that_never_ends_times_out(serve):
    server = await serve(OK + b"\r\n" + body("a"))
    with pytest.raises(NoReply, match="timed out"):
        await send(HttpCall("GET", server.url, "/", {}, None, 0.05))


@pytest.mark.parametrize("stray", [whole("stray"), OK + b"\r\n"], ids=["whole", "begun"])
async def test_an_answer_that_nobody_asked_for_is_not_taken_for_the_next(serve, stray):
    server = await serve(whole("a") + stray, whole("b"))
    async with AsyncGate(server.url, KEY) as client, asyncio.timeout(10):
        assert [(await client.get(name)).id for name in "ab"] == ["a", "b"]
    assert len(server.writers) == 2


async def test_a_connection_that_spoke_while_idle_is_dropped(serve, connect):
    server, elsewhere = await serve(whole("a"), whole("b")), await serve(whole("c"))
    client = connect(server.url, KEY)
    assert (await client.get("a")).id == "a"
    server.writers[0].write(whole("stray"))
    await connect(elsewhere.url, KEY).get("c")  # A whole round trip, during which the stray answer arrives.
    assert (await client.get("b")).id == "b"


async def test_proxy_variables_are_ignored_and_no_cookie_is_kept(serve, connect, monkeypatch):
    proxy = await serve(whole("proxy"))
    server = await serve(whole("a").replace(OK, OK + b"Set-Cookie: a=b\r\n"))
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    client = connect(server.url, KEY)
    assert [(await client.get("a")).id for _ in range(2)] == ["a", "a"]
    assert "cookie" not in server.heads[1].lower()


@pytest.mark.parametrize(
    "program",
    [
        "asyncio.run(gate.get('a')); asyncio.run(gate.get('a'))",
        "asyncio.new_event_loop().run_until_complete(gate.get('a'))",
        "loop = asyncio.new_event_loop(); loop.run_until_complete(gate.get('a')); loop.close(); del gate; gc.collect()",
    ],
    ids=["two loops", "a loop left open", "a loop closed by hand"],
)
async def test_a_client_that_is_never_closed_prints_nothing(serve, program):
    server = await serve(whole("a"))
    script = f"import asyncio, gc, sayso; gate = sayso.AsyncGate({server.url!r}, {KEY!r}); {program}"
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", script, stderr=asyncio.subprocess.PIPE)
    assert ((await process.communicate())[1], process.returncode) == (b"", 0)
