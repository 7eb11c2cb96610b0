"""A gate that is told to stop finishes what it has begun, and leaves nothing held."""

import asyncio
import json

import aiohttp
import pytest

from tests.replicas.support import chat_config
from tests.support.chats import CHATS, SlowLine, user_of
from tests.support.harness import PEOPLE, SECRET_KEY, Api, http_session, running_gate
from tests.support.postgres import connected
from tests.support.waiting import eventually


async def test_sigterm_ends_waits_answers_work_in_flight_and_releases_leases(start_gate, database_url):
    async with CHATS["telegram-polling"]() as chat, http_session() as session, connected(database_url) as own:
        storage = f'database = {json.dumps(database_url)}\nsecret_keys = ["{SECRET_KEY}"]'
        process = await start_gate("\n".join([storage, PEOPLE, chat.config("")]))
        gate = Api(process.url, session)
        await eventually(lambda: own.fetchval("SELECT count(*) FROM leases WHERE holder <> ''"))
        unanswered, request = await gate.ask(), await gate.ask()
        waiting = asyncio.create_task(gate.get(unanswered, wait=55))

        async with own.transaction():
            await own.execute("SELECT FROM requester_loads FOR UPDATE")  # holds the decision in flight
            deciding = asyncio.create_task(gate.decide(request))
            blocked = (
                "SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"
            )
            await eventually(lambda: own.fetchval(blocked))
            stopping = asyncio.create_task(process.stop())
            assert (await waiting)["status"] == "pending"
            with pytest.raises(aiohttp.ClientConnectionError):
                await gate.call(None, "GET", "/readyz")

        assert (await deciding).expect(200)["status"] == "approved"
        assert await stopping == 0
        assert await own.fetchval("SELECT count(*) FROM leases WHERE holder <> ''") == 0
        assert await own.fetchval("SELECT count(*) FROM audit_events WHERE position IS NULL") == 0


async def test_a_card_on_its_way_out_is_not_left_to_be_posted_again(database_url, sayso_home, monkeypatch):
    monkeypatch.setattr("sayso_gate.engine.outbox.LAST_DELIVERY_SECONDS", 20)
    async with CHATS["slack-http"]() as chat, SlowLine(chat, user_of(chat, "first")).open() as line:
        async with running_gate(database_url, sayso_home, chat_config(chat), chats=[line]) as gate:
            await gate.ask()
            await line.holding.wait()
            asyncio.get_running_loop().call_later(0.3, line.released.set)
        async with connected(database_url) as own:
            assert await own.fetchval("SELECT count(*) FROM outbox") == 0
        assert len(chat.messages) == 1
