"""At its most talkative, and with everything failing, a real gate logs no token and no argument."""

import json
import re
from contextlib import AsyncExitStack

import pytest

from sayso_bot.demo.drill.ports import ReservedPort
from sayso_bot.demo.drill.process import GateProcess
from tests.support.chats import CHATS, reviewer_tables, user_of
from tests.support.harness import SECRET_KEY, Api, http_session, key_of
from tests.support.waiting import eventually

PRIVATE = "private-marker"
JUNK = [
    f"GET /inbox/sign-in/{PRIVATE} HTTP/9\r\n\r\n",
    f"GET / HTTP/1.1\r\nAuthorization: Bearer {key_of('agent')}\0\r\n\r\n",
    f"GET / HTTP/1.1\r\nCookie: {PRIVATE * 1000}\r\n\r\n",
    f'GET /inbox HTTP/1.1\r\nHost: localhost\r\nCookie: {PRIVATE},="; $x\r\n\r\n',
    f"GET /v1/requests/{PRIVATE} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key_of('agent')}\r\n\r\n",
    f"POST /slack/events HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n{PRIVATE}\r\n",
]


@pytest.mark.parametrize("platform", ["slack-http", "telegram-webhook"])
async def test_junk_and_failing_deliveries_log_nothing_private(sayso_home, database_url, send_raw, platform):
    unused = ReservedPort()
    nobody_listens = f"http://127.0.0.1:{unused.number}/"
    process = GateProcess("", sayso_home)
    async with CHATS[platform]() as chat, http_session() as session, AsyncExitStack() as stack:
        process.config_text = f"""
            log_level = "debug"
            database = {json.dumps(database_url)}
            secret_keys = ["{SECRET_KEY}"]
            requesters.agent = {{ key = "{key_of("agent")}", callback_urls = ["{nobody_listens}"] }}
            routes.default.stages = [{{ reviewers = ["first"], timeout = "1h" }}]
            {reviewer_tables(chat)}
            {chat.config(process.url)}"""
        await stack.enter_async_context(process)
        gate = Api(process.url, session)
        for junk in JUNK:
            reader, _ = await send_raw(gate, junk.encode())
            assert (await reader.readline()).startswith(b"HTTP/1.")

        chat.fail("post", "server_error")
        chat.fail("update", "refused")
        chat.fail("answer", "refused")
        request = await gate.ask(args={"note": PRIVATE}, summary=PRIVATE, callback={"url": nobody_listens + PRIVATE})
        card = await chat.card(request["id"])
        button = card.button("Approve")
        await chat.tap(card, user_of(chat, "first"), button)
        await eventually(lambda: all(line in process.output for line in ("gave no answer", "cannot update a card")))

    tokens = re.findall(r'(?:token|secret) = "(.+)"', process.config_text)
    assert tokens
    for secret in (PRIVATE, button, key_of(""), SECRET_KEY, *tokens):
        assert secret not in process.output
