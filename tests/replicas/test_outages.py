"""What callers are told while Postgres is away, and that the gate comes back by itself."""

import asyncio

import pytest

from sayso_storage.db import database
from sayso_storage.db.errors import DatabaseUnavailable
from tests.replicas.support import until_ready
from tests.support.waiting import start_waiting

ACTION = {"action": {"tool": "deploy", "args": {"service": "web"}}}
UNAVAILABLE = (503, "unavailable")


@pytest.mark.parametrize("fault", ["refuse", "go_silent"])
async def test_the_gate_answers_503_while_postgres_is_away_and_recovers(proxy, remote_gate, monkeypatch, fault):
    gate = remote_gate
    request = await gate.ask()
    waiting = await start_waiting(gate, request)
    await asyncio.gather(*(gate.services.database.fetch("SELECT pg_sleep(0.05)") for _ in range(database.POOL_SIZE)))
    # No timeout will end a call, so the breaker has to.
    monkeypatch.setattr(database, "CONNECT_SECONDS", 3600)
    monkeypatch.setattr("sayso_storage.db.connecting.CONNECT_SECONDS", 3600)
    monkeypatch.setattr(database.Database.connection.__wrapped__, "__defaults__", (None,))

    getattr(proxy, fault)()
    replies = await asyncio.gather(gate.decide(request), gate.call("agent", "POST", "/v1/requests", ACTION))
    assert [reply.refusal for reply in replies] == [UNAVAILABLE] * 2
    assert replies[0].headers["Retry-After"] == "1"
    assert (await gate.call(None, "GET", "/readyz")).refusal == UNAVAILABLE
    (await gate.call(None, "GET", "/healthz")).expect(200)

    proxy.resume()
    await until_ready(gate)
    await asyncio.gather(
        *(gate.services.database.fetch("SELECT") for _ in range(database.POOL_SIZE))
    )  # none is left stale
    assert (await gate.get(request))["status"] == "pending"
    (await gate.decide(request)).expect(200)
    assert (await waiting)["status"] == "approved"


async def test_a_transaction_on_a_silent_connection_ends_at_its_deadline(proxy):
    async with database.open_database(proxy.url) as pool:

        async def interrupted():
            async with pool.connection(0.3) as connection, connection.transaction():
                proxy.go_silent()
                proxy.resume()
                await connection.execute("SELECT")

        with pytest.raises(DatabaseUnavailable):
            await interrupted()
        assert await pool.value("SELECT 1") == 1


async def test_a_slow_query_is_not_taken_for_an_outage(database_url):
    async with database.open_database(database_url) as pool:
        assert await pool.value("SELECT 1 FROM pg_sleep(1)") == 1


async def test_a_commit_whose_reply_is_lost_happens_once_when_repeated(proxy, remote_gate):
    gate = remote_gate

    async def twice(call):
        lost = proxy.lose_next_commit_reply()
        assert (await call()).refusal == UNAVAILABLE
        assert lost.is_set()
        return (await call()).expect(200)

    request = await twice(lambda: gate.call("agent", "POST", "/v1/requests", ACTION, headers={"Idempotency-Key": "k"}))
    waiting = await start_waiting(gate, request)
    await twice(lambda: gate.decide(request))
    assert (await waiting)["status"] == "approved"
    await twice(lambda: gate.claim(request, claim_key="a" * 32))

    assert [event["kind"] for event in await gate.events(request)][1:] == ["approved", "claimed"]
    assert await gate.services.database.value("SELECT count(*) FROM requests") == 1
    assert (await gate.claim(request)).refusal == (409, "claimed")


@pytest.mark.parametrize("error", ["deadlock_detected", "serialization_failure"])
async def test_a_collision_is_retried_and_then_a_503(gate, error):
    async with gate.services.database.connection() as connection:
        await connection.execute(f"""
            CREATE SEQUENCE tries;
            CREATE FUNCTION collide() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
                IF nextval('tries') <= {database.COLLISION_RETRIES + 2} THEN RAISE {error}; END IF;
                RETURN NEW;
            END $$;
            CREATE TRIGGER collide BEFORE INSERT ON requests FOR EACH ROW EXECUTE FUNCTION collide()""")
    assert (await gate.call("agent", "POST", "/v1/requests", ACTION)).refusal == UNAVAILABLE
    await gate.ask()  # collides once more
    assert await gate.services.database.value("SELECT count(*) FROM requests") == 1
