"""The health figures on /metrics, and the alerts that rest on them."""

import re
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_gate.model.change import Job
from sayso_storage import outbox
from sayso_storage.audit import chain as audit_chain
from tests.support.harness import REQUESTERS
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
HOUR = 3600


async def figures(gate):
    async with gate.session.get(f"{gate.url}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    return {family.name.removeprefix("sayso_"): family.samples[0].value for family in families if family.samples}


@pytest.fixture(autouse=True)
def _fresh_readings(monkeypatch):
    monkeypatch.setattr("sayso_gate.api.metrics.REST_FACTOR", 0)


async def until(gate, **wanted):
    return await eventually(lambda: figures(gate), lambda found: wanted.items() <= found.items())


async def test_every_metric_that_the_alerts_and_the_manual_name_exists_and_starts_at_zero(gate):
    rules = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"][0]["rules"]
    alerted = set(re.findall(r"sayso_(\w+)", " ".join(rule["expr"] for rule in rules)))
    documented = set(re.findall(r"`sayso_(\w+)`", (ROOT / "docs/reference/operations.md").read_text()))
    assert alerted
    assert alerted <= documented <= (await figures(gate)).keys()
    await until(gate, **dict.fromkeys(documented, 0))


async def test_pending_age_is_that_of_the_oldest_request_still_waiting(still_gate):
    gate = still_gate
    oldest = await gate.ask()
    gate.clock.advance(2 * HOUR)
    await gate.ask(who="other")
    gate.clock.advance(HOUR)
    assert (await until(gate, pending_requests=2))["pending_age_seconds"] == 3 * HOUR
    await gate.decide(oldest, "reject")
    assert (await until(gate, pending_requests=1))["pending_age_seconds"] == HOUR


async def test_a_claim_counts_once_its_outcome_is_overdue_and_for_a_day(gate):
    late, silent = await gate.approved(args={"n": 1}), await gate.approved(args={"n": 2})
    for request in (late, silent):
        (await gate.claim(request)).expect(200)
    assert (await figures(gate))["claims_without_outcome"] == 0
    gate.clock.advance(120)
    await until(gate, timer_lag_seconds=0)
    gate.clock.advance(HOUR)
    await until(gate, claims_without_outcome=2)
    (await gate.post(late, "outcome", {"ok": True})).expect(200)
    await until(gate, claims_without_outcome=1)
    gate.clock.advance(24 * HOUR)
    await until(gate, claims_without_outcome=0)


async def test_a_blocked_sealer_shows_as_lag_until_it_runs_again(gate):
    async with audit_chain.locked_chain(gate.services.database):
        await gate.ask()
        gate.clock.advance(HOUR + 60)  # the database stamps the event, and the gate's clock may trail it
        assert (await figures(gate))["sealer_lag_seconds"] >= HOUR
    await until(gate, sealer_lag_seconds=0)


async def test_a_delivery_that_keeps_failing_shows_with_its_lag(gate):
    await outbox.enqueue(gate.services.database, [Job(kind="unknown", lane="nowhere", flow="any", payload={})])
    gate.clock.advance(HOUR)
    found = await until(gate, outbox_jobs=1, failing_deliveries=1)
    assert found["outbox_lag_seconds"] == pytest.approx(HOUR, rel=0.5)


async def test_a_card_that_the_chat_refuses_counts_for_a_day(open_gate):
    async with StandInTelegram("polling") as chat:
        gate = await open_gate(f"{REQUESTERS}[reviewers.first]\ntelegram = {chat.users[0]}\n", chats=[chat])
        chat.fail("post", "refused")
        await gate.ask()
        await until(gate, abandoned_cards=1, outbox_jobs=0)
        gate.clock.advance(25 * HOUR)
        await until(gate, abandoned_cards=0)
