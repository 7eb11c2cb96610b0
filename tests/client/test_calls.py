"""Both clients against a real gate."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso import AsyncGate, Gate, NotApproved, Refused
from sayso.home import REQUESTER_KEY_FILE, URL_FILE
from tests.support.harness import key_of, running_gate

ARGS = {"order": "Å-17", "amount": 40.0}


@pytest.fixture
def agent(gate, connect):
    return connect(gate.url, key_of("agent"))


@pytest.fixture
def reviewer(gate, connect):
    return connect(gate.url, key_of("first"))


async def test_a_request_is_submitted_approved_claimed_once_and_reported(agent, reviewer):
    request = await agent.submit("refund", ARGS, target="shop", summary="Charged twice")
    assert (await agent.wait(request, timeout=0.01)).status == "pending"
    with pytest.raises(NotApproved, match="still waiting"):
        await agent.claim(request)

    waiting = asyncio.ensure_future(agent.wait(request))
    await reviewer.decide(request.id, "approve", digest=request.digest)
    approved = await waiting
    assert approved.decided_by == ["first"]
    assert (await agent.claim(approved)).action == {"tool": "refund", "args": ARGS, "target": "shop"}
    with pytest.raises(NotApproved) as second:
        await agent.claim(approved)
    assert second.value.status == "claimed"
    assert (await agent.report(request, ok=True)).status == "succeeded"


async def test_a_key_of_any_text_finds_its_request_again_and_only_for_the_same_action(agent):
    key = ' "größe"\r\nX-Other: 1'
    first = await agent.submit("refund", ARGS, key=key)
    assert (await agent.submit("refund", ARGS, key=key)).id == first.id
    assert (await agent.submit("refund", ARGS)).id != first.id
    with pytest.raises(Refused) as raised:
        await agent.submit("refund", {}, key=key)
    assert (raised.value.http_status, raised.value.reason) == (422, "key_reused")


async def test_a_timeout_withdraws_unless_a_key_can_take_the_request_up(agent):
    for key, afterwards in [(None, "withdrawn"), ("job", "pending")]:
        with pytest.raises(NotApproved) as raised:
            await agent.ask("refund", ARGS, key=key, timeout=0.01)
        assert raised.value.status == "pending"
        assert (await agent.get(raised.value.request.id)).status == afterwards


async def test_a_listing_comes_in_pages(agent):
    withdrawn, *kept = [await agent.submit("refund", {"n": n}) for n in range(4)]
    await agent.withdraw(withdrawn)
    first = await agent.list("pending", limit=2)
    last = await agent.list("pending", limit=2, after=first.next)
    assert sorted(request.id for request in first.items + last.items) == sorted(request.id for request in kept)
    assert last.next is None


@pytest.fixture
def port():
    """Bound but not listening: a gate can listen on it, and the system gives it to nobody else between two gates."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.mark.usefixtures("slow_answers_allowed")
async def test_a_wait_lasts_through_a_restart_of_the_gate(database_url, sayso_home, connect, port):
    async with running_gate(database_url, sayso_home, port=port) as gate:
        agent = connect(gate.url, key_of("agent"), reconnect_for=0)
        request = await agent.submit("refund", ARGS)
        waiting = asyncio.ensure_future(agent.wait(request))
    async with running_gate(database_url, sayso_home, port=port) as gate:
        await gate.decide(request.data)
        assert (await agent.claim(await waiting)).args == ARGS


async def test_a_local_gate_is_followed_to_its_new_port(database_url, sayso_home):
    (sayso_home / REQUESTER_KEY_FILE).write_text(key_of("agent"))
    async with AsyncGate() as agent:
        for _ in range(2):
            async with running_gate(database_url, sayso_home) as gate:
                (sayso_home / URL_FILE).write_text(gate.url)
                await agent.submit("refund", ARGS)
                pending = await agent.list("pending")
    assert len(pending.items) == 2


async def test_threads_that_share_a_client_each_get_their_own_answers(gate):
    def submit_from_threads():
        with Gate(gate.url, key_of("agent")) as agent, ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda n: agent.submit("refund", {"n": n}).action["args"]["n"], range(64)))

    assert await asyncio.to_thread(submit_from_threads) == list(range(64))


async def test_an_async_client_serves_one_event_loop_after_another(gate):
    agent = AsyncGate(gate.url, key_of("agent"))
    for _ in range(2):
        assert (await asyncio.to_thread(asyncio.run, agent.submit("refund", ARGS))).status == "pending"
