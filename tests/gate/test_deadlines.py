"""Stages and deadlines: with the sweeper, after a restart, and with only the database's own check."""

from datetime import datetime, timedelta
from time import time

import pytest

from sayso_bot.server.settings import read_config
from sayso_gate.model.action import Action
from sayso_gate.model.errors import Conflict
from sayso_gate.model.request import Contents, Verb
from sayso_gate.rules.transitions.claim import Claim
from sayso_gate.rules.transitions.create import Asked
from sayso_gate.rules.transitions.decide import Decision
from tests.support.clock import StillClock
from tests.support.harness import AGENT, REQUESTERS, TWO_STAGES, idle_services, running_gate


def lifetime(request):
    return (datetime.fromisoformat(request["expires_at"]) - datetime.fromisoformat(request["created_at"])).seconds


async def test_a_silent_stage_escalates_and_the_last_one_expires(open_gate):
    gate = await open_gate(TWO_STAGES, clock=StillClock())
    requests = for_first, for_second, ignored = [await gate.ask() for _ in range(3)]
    gate.clock.advance(590)
    (await gate.decide(for_second, who="second")).expect(403)
    gate.clock.advance(10)
    for request in requests:
        assert (await gate.until(request, waiting_for=["first", "second"]))["expires_at"] == request["expires_at"]
    (await gate.decide(for_first)).expect(200)
    (await gate.decide(for_second, who="second")).expect(200)
    gate.clock.advance(1200)
    expired = await gate.answered(ignored)
    assert (expired["status"], expired["reason"], expired["decided_by"]) == ("expired", "timeout", [])
    assert [event["kind"] for event in await gate.events(ignored)] == ["created", "escalated", "expired"]


async def test_expires_in_can_only_shorten(open_gate):
    gate = await open_gate(TWO_STAGES, clock=StillClock())
    short, long = await gate.ask(expires_in=30), await gate.ask(expires_in=10**15)
    assert (lifetime(short), lifetime(long), short["escalates_to"]) == (30, 1800, [])
    gate.clock.advance(30)
    assert (await gate.answered(short))["status"] == "expired"


async def test_an_approval_lapses_after_claim_within(open_gate):
    gate = await open_gate(TWO_STAGES, clock=StillClock())
    prompt, late = await gate.approved(), await gate.approved()
    gate.clock.advance(290)
    (await gate.claim(prompt)).expect(200)
    gate.clock.advance(10)
    assert (await gate.until(late, status="expired"))["reason"] == "unclaimed"


async def test_with_no_reviewers_a_request_expires(open_gate):
    gate = await open_gate(REQUESTERS)
    request = await gate.ask()
    gate.clock.advance(lifetime(request))
    assert (await gate.answered(request))["status"] == "expired"


async def test_timers_fire_after_a_restart(database_url, sayso_home, open_gate):
    async with running_gate(database_url, sayso_home, TWO_STAGES) as gate:
        short, long = await gate.ask(expires_in=60), await gate.ask()
    gate = await open_gate(TWO_STAGES)
    gate.clock.advance(600)
    assert (await gate.answered(short))["status"] == "expired"
    await gate.until(long, waiting_for=["first", "second"])
    (await gate.decide(long, who="second")).expect(200)


async def approve(services, request):
    decision = Decision(reviewer="first", verb=Verb.APPROVE, digest=request.digest, channel="api")
    await services.decisions.decide(request.id, decision)


async def claim(services, request):
    await services.claims.claim(
        AGENT, request.id, Claim(revision=1, action_digest=request.action_digest, claim_key="k")
    )


@pytest.mark.parametrize("lagging", [False, True], ids=["true clock", "lagging clock"])
@pytest.mark.parametrize(
    ("in_time", "late", "status"),
    [([], approve, "expired"), ([approve], claim, "expired"), ([approve, claim], claim, "claimed")],
    ids=["decision", "claim", "repeated claim"],
)
async def test_a_late_step_is_refused_with_no_sweeper(database_url, sayso_home, lagging, in_time, late, status):
    async with idle_services(database_url, sayso_home) as services:
        request, _ = await services.submissions.submit(Asked(caller=AGENT, contents=Contents(action=Action("t", {}))))
        for step in in_time:
            await step(services, request)
        before, day = services.clock.now(), timedelta(days=1)
        services.clock.advance(day.total_seconds())
        if lagging:  # the day has passed for the database alone
            services.clock.set(before - day, time())
        with pytest.raises(Conflict) as refused:
            await late(services, request)
        assert refused.value.code == (await services.requests.load(request.id)).status == status


async def test_a_deadline_that_has_passed_only_by_the_gates_clock_is_waited_for(database_url, sayso_home):
    async with idle_services(database_url, sayso_home) as services:
        asked = Asked(caller=AGENT, contents=Contents(action=Action("t", {})), expires_in=0.5)
        request, _ = await services.submissions.submit(asked)
        services.clock.set(request.due_at + timedelta(seconds=0.3), time())
        with pytest.raises(Conflict, match="Expired"):
            await approve(services, request)


async def test_the_time_of_a_stage_that_is_passed_over_goes_to_the_last(open_gate):
    gate = await open_gate(TWO_STAGES, clock=StillClock())
    waiting = await gate.ask()
    await gate.services.presence.set_away("first", gate.clock.now() + timedelta(hours=1))
    await gate.until(waiting, waiting_for=["first", "second"])
    new, revised = await gate.ask(), await gate.ask()
    (await gate.post(revised, "revise", {"revision": 1, "action": {"tool": "deploy", "args": {}}})).expect(200)
    gate.clock.advance(1799)
    for request in (waiting, new, revised):
        current = await gate.get(request)
        assert (current["due_at"], current["expires_at"]) == (request["expires_at"],) * 2
    (await gate.decide(waiting, who="second")).expect(200)
    gate.clock.advance(1)
    assert (await gate.answered(new))["reason"] == "timeout"


async def test_a_route_that_loses_its_later_stages_keeps_the_stated_deadline(open_gate):
    gate = await open_gate(TWO_STAGES, clock=StillClock())
    request = await gate.ask()
    shortened = gate.config_path.read_text().replace(', { reviewers = ["second"], timeout = "20m" }', "")
    gate.config_path.write_text(shortened)
    await gate.services.epochs.put_in_force(read_config(gate.config_path))
    gate.clock.advance(600)
    assert (await gate.until(request, due_at=request["expires_at"]))["status"] == "pending"
