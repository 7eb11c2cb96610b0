"""A halt stops a requester on every replica, and nothing but a resume lifts it."""

import asyncio
import time

import pytest
from click.testing import CliRunner

from sayso import AsyncGate, NotApproved
from sayso.hook.guarded import protected
from sayso.ruling import Ruling
from sayso_bot.cli import main
from sayso_gate.features.halts.file import HALTS_FILE
from sayso_gate.features.halts.halts import Halts
from tests.backup.test_rewind import snapshot
from tests.learning.test_controls import read, run
from tests.support.harness import PEOPLE, key_of, running_gate
from tests.support.inbox import Visitor

POLICY = f"""{PEOPLE}
[[rules]]
name = "pings pass"
when = 'tool == "ping"'
then = "allow"
"""
PING = {"action": {"tool": "ping", "args": {}}, "claim_key": "k"}
REFUSED = (409, "halted")


async def halt(gate, who="first", **body):
    return await gate.call(who, "POST", "/v1/halt", body)


async def resume(gate, who="first", **body):
    return await gate.call(who, "POST", "/v1/resume", body)


async def is_halted(gate, who="agent"):
    return (await gate.ask(who=who)).get("reason") == "halted"


async def sayso(*args, **env):
    return await asyncio.to_thread(CliRunner().invoke, main, list(map(str, args)), env=env, catch_exceptions=False)


@pytest.fixture
def unclosed(monkeypatch):
    """As if the gate died right after each halt's commit."""

    async def nothing(self):
        pass

    monkeypatch.setattr(Halts, "_close_struck", nothing)
    return monkeypatch


async def test_a_halt_ends_what_is_open_and_denies_what_is_new_for_one_requester(open_gate):
    gate, replica = await open_gate(POLICY), await open_gate(POLICY)
    pending, approved, spent = await gate.ask(), await gate.approved(), await gate.approved()
    (await gate.claim(spent, claim_key="k")).expect(200)
    others = await gate.approved(who="other")
    body = {"revision": 1, "action_digest": pending["action_digest"], "claim_key": "k"}
    held = asyncio.create_task(replica.post(pending, "claim?wait=30", body))

    (await halt(gate, requester=" Agent ", reason="looping")).expect(200)

    assert (await held).refusal == REFUSED
    for request in (pending, approved):
        assert {"status": "expired", "reason": "halted"}.items() <= (await replica.get(request)).items()
    assert (await replica.claim(approved)).refusal == (await replica.claim(spent, claim_key="k")).refusal == REFUSED
    born = (await replica.call("agent", "POST", "/v1/requests", PING)).expect(201)
    assert (born["status"], born["reason"], born.get("receipt")) == ("denied", "halted", None)
    screening = {"action": PING["action"]}
    assert (await replica.call("agent", "POST", "/v1/screenings", screening)).json == {"clear": False}
    assert (await replica.call("other", "POST", "/v1/screenings", screening)).json == {"clear": True}
    (await replica.post(spent, "outcome", {"ok": True})).expect(200)
    (await replica.claim(others)).expect(200)
    async with gate.session.get(f"{gate.url}/metrics") as metrics:
        assert "sayso_halted_requesters 1.0" in await metrics.text()
    event = {"kind": "halted", "requester": "agent", "reviewer": "first", "comment": "looping", "channel": "api"}
    assert event in await gate.events()

    async with AsyncGate(gate.url, key_of("agent")) as client:
        with pytest.raises(NotApproved, match="Stop work") as refusal:
            await client.ask("ping", {})
    assert "Stop now" in Ruling.refusing(refusal.value).message


async def test_a_resume_revives_nothing_even_before_the_requests_are_closed(open_gate, unclosed):
    gate = await open_gate(POLICY)
    pending, untouched, approved = await gate.ask(), await gate.ask(), await gate.approved()
    spent = await gate.approved(workflow="run", prompt_may_follow=True)
    (await gate.claim(spent, claim_key="k")).expect(200)
    prompt = {"action": {"tool": "deploy", "args": {"service": "web"}}, "workflow": "run", "claim_key": "p"}
    (await gate.post(spent, "prompt", prompt)).expect(200)
    keyed = {"Idempotency-Key": "once"}
    assert (await gate.call("agent", "POST", "/v1/requests", PING, headers=keyed)).json["receipt"]

    (await halt(gate)).expect(200)
    (await resume(gate)).expect(200)

    assert (await gate.decide(pending)).refusal == REFUSED
    assert (await gate.claim(approved)).refusal == REFUSED
    assert (await gate.claim(spent, claim_key="k")).refusal == REFUSED
    assert (await gate.post(spent, "prompt", prompt)).refusal == REFUSED
    assert (await gate.call("agent", "POST", "/v1/requests", PING, headers=keyed)).refusal == REFUSED
    fresh = await gate.approved()
    unclosed.undo()
    gate.clock.advance(0)
    await gate.until(untouched, status="expired", reason="halted")
    (await gate.claim(fresh)).expect(200)


async def test_no_claim_that_starts_after_a_halt_succeeds_on_three_replicas(open_gate, unclosed):
    replicas = [await open_gate(POLICY) for _ in range(3)]
    approved = await asyncio.gather(*(replicas[number % 3].ask("ping") for number in range(90)))
    attempts, acknowledged, under_way = [], asyncio.Event(), asyncio.Event()

    async def work(gate, requests):
        for request in requests:
            if request is requests[-2]:  # so that some come afterwards, however slow the halt is
                await acknowledged.wait()
            started = time.monotonic()
            attempts.append((started, (await gate.claim(request)).status == 200))
            started = time.monotonic()
            attempts.append(
                (started, bool((await gate.call("agent", "POST", "/v1/requests", PING)).json.get("receipt")))
            )
            under_way.set()

    workers = asyncio.gather(*(work(replicas[number % 3], approved[number::9]) for number in range(9)))
    await under_way.wait()
    (await halt(replicas[0])).expect(200)
    halted_at = time.monotonic()
    acknowledged.set()
    await workers
    assert any(won for _, won in attempts)
    assert {won for started, won in attempts if started > halted_at} == {False}


async def test_only_who_halted_or_the_operator_resumes(gate):
    assert (await halt(gate, "agent")).refusal == (403, "wrong_role")
    assert (await halt(gate, requester="agnet")).refusal == (422, "unknown_requester")
    (await halt(gate)).expect(200)
    assert (await resume(gate, "second")).refusal == (403, "not_your_halt")
    assert (await resume(gate, requester="agent")).refusal == (409, "all_halted")
    (await halt(gate, "second")).expect(200)
    assert [each["by"] for each in (await resume(gate, "second")).json["halts"]] == ["first"]
    assert await is_halted(gate)

    assert "Lifted the halt on all" in (await sayso("resume", "--config", gate.config_path)).stdout
    assert not await is_halted(gate)
    assert "--operator" in (await sayso("halt", SAYSO_URL=gate.url, SAYSO_KEY=key_of("agent"))).stderr
    as_second = {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of("second")}
    assert "Halted: other, by second: odd" in (await sayso("halt", "other", "-m", "odd", **as_second)).stdout
    await sayso("halt", "agent", "--config", gate.config_path)
    assert "Halted: agent, by the operator" in (await sayso("resume", **as_second)).stdout
    assert (await is_halted(gate), await is_halted(gate, "other")) == (True, False)
    assert all(protected("execute", {"command": f"sayso {verb}"}, "/w") for verb in ("halt", "resume"))


async def test_a_halt_ends_its_requesters_grants_for_a_run_and_no_others(gate):
    async def ask_each():
        return [
            await read(gate, workflow="run"),
            await read(gate, workflow="run", who="other"),
            await run(gate, "pytest -q"),
        ]

    for request, verb in zip(await ask_each(), ("allow_run", "allow_run", "allow_always"), strict=True):
        (await gate.decide(request, verb)).expect(200)
    assert [request["status"] for request in await ask_each()] == ["approved"] * 3
    await halt(gate, requester="agent")
    await resume(gate, requester="agent")
    assert [request["status"] for request in await ask_each()] == ["pending", "approved", "approved"]


async def test_a_halt_outlasts_a_rewind_and_a_restore_and_binds_a_new_requester(database_url, sayso_home, tmp_path):
    async with running_gate(database_url, sayso_home) as gate:
        await sayso("backup", tmp_path / "backup", "--config", gate.config_path)
        rewind = await snapshot(database_url)
        await halt(gate)
    await rewind()
    later = PEOPLE + '[requesters.newcomer]\nkey = "newcomer-key-for-tests"\n'
    async with running_gate(database_url, sayso_home, later) as gate:
        assert await is_halted(gate, "newcomer")
    (sayso_home / HALTS_FILE).unlink()
    assert (await sayso("restore", tmp_path / "backup", "--replace", "--config", gate.config_path)).exit_code == 0
    async with running_gate(database_url, sayso_home) as gate:
        assert await is_halted(gate)
        (await resume(gate)).expect(200)
        assert not await is_halted(gate)


async def test_the_inbox_halts_and_shows_a_banner_until_the_resume(gate):
    first, second = await Visitor.signed_in(gate), await Visitor.signed_in(gate, "second")
    live = (await second.get("/inbox")).attribute("data-live")
    page = await first.press(await first.get("/inbox/halt"), "Halt now", {"requester": "agent", "reason": "<b>odd"})
    assert await is_halted(gate)
    assert (await second.get(live)).attribute("data-halts") == "agent, by first: <b>odd"
    seen = await second.get("/inbox/history")
    assert ("agent, by first: <b>odd" in seen.text, seen.button("Resume")) == (True, None)
    assert "Halted since" not in (await first.press(page, "Resume agent")).text
    assert not await is_halted(gate)
