"""A worker that stops waiting leaves a shared request to the others."""

import asyncio
import signal

import pytest

from sayso import AsyncGate, Gate
from sayso_gate.rules.transitions.waiters import MOST_WAITERS
from tests.support.harness import key_of
from tests.support.processes import running_sayso

SHARING = pytest.mark.parametrize(
    "sharing", [{"key": "job"}, {"rejoin": True, "workflow": "run"}], ids=["key", "rejoin"]
)


@pytest.fixture
async def start(gate):
    """Starts a worker with a client of its own, and returns its task and its request once it waits."""

    async def ask(**options):
        async with AsyncGate(gate.url, key_of("agent")) as client:
            return await client.ask("deploy", {}, **options)

    async def start(**options):
        pending = asyncio.Queue()
        task = asyncio.create_task(ask(on_pending=pending.put_nowait, **options))
        return task, (await pending.get()).data

    return start


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@SHARING
@pytest.mark.parametrize("leaver", [0, 1], ids=["the first", "the second"])
async def test_a_cancelled_worker_leaves_the_other_waiting(gate, start, sharing, leaver):
    (first, request), (second, _) = await start(**sharing), await start(**sharing)
    workers = [first, second]
    await cancel(workers.pop(leaver))
    (await gate.decide(request)).expect(200)
    assert (await workers[0]).request.id == request["id"]


@SHARING
@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
async def test_an_interrupted_thread_leaves_the_other_waiting(gate, start, sharing, error):
    def interrupt(_):
        raise error

    def leave():
        with Gate(gate.url, key_of("agent")) as client, pytest.raises(error):
            client.ask("deploy", {}, on_pending=interrupt, **sharing)

    other, request = await start(**sharing)
    await asyncio.to_thread(leave)
    (await gate.decide(request)).expect(200)
    assert (await other).request.id == request["id"]


async def test_a_guarded_call_under_an_outer_timeout_leaves_the_other_waiting(gate, start):
    @AsyncGate(gate.url, key_of("agent")).guard(key=lambda: "job", summary=lambda: limit.reschedule(0))
    async def deploy():
        pytest.fail("Nobody approved it.")

    other, request = await start(key="job")
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as limit:
            await deploy()
    (await gate.decide(request)).expect(200)
    assert (await other).request.id == request["id"]


async def test_a_signal_to_sayso_run_with_a_key_leaves_the_other_waiting(gate):
    env = {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of("agent")}
    words = ("run", "--key", "job", "--", "true")
    async with running_sayso(*words, env=env) as first, running_sayso(*words, env=env) as second:
        for command in (first, second):
            assert b"Waiting for" in await command.process.stderr.readline()
        first.process.send_signal(signal.SIGTERM)
        assert (await first.finished()).returncode == 128 + signal.SIGTERM
        [request] = (await gate.call("agent", "GET", "/v1/requests")).expect(200)["items"]
        (await gate.decide(await gate.get(request))).expect(200)
        assert (await second.finished()).returncode == 0


@SHARING
@pytest.mark.parametrize("workers", [1, 3])
async def test_the_last_worker_to_leave_withdraws(gate, start, sharing, workers):
    started = [await start(**sharing) for _ in range(workers)]
    await asyncio.gather(*(cancel(worker) for worker, _ in started))
    assert (await gate.get(started[0][1]))["status"] == "withdrawn"


@SHARING
@pytest.mark.parametrize("polls", [1, MOST_WAITERS + 5])
async def test_a_job_that_polls_keeps_its_request_when_a_worker_leaves(gate, start, sharing, polls):
    worker, request = await start(**sharing)
    async with AsyncGate(gate.url, key_of("agent")) as client:
        for _ in range(polls):
            assert (await client.rule_on("deploy", {}, timeout=0, **sharing)).status == "pending"
    await cancel(worker)
    stored = await gate.services.requests.load(request["id"])
    assert (stored.status, len(stored.waiters)) == ("pending", min(polls, MOST_WAITERS))
