"""Who may tap, and the reason that may follow a rejection."""

import pytest

from sayso_storage.db.errors import DatabaseUnavailable
from tests.slack.people import BYSTANDER, FIRST, SECOND, answer_to, asked

both_transports = pytest.mark.parametrize("transport", ["socket", "http"])


async def reason_modal(slack, card):
    await slack.tap(card, FIRST, card.button("Reject"))
    prompt = await slack.private_prompt(FIRST)
    await slack.tap(prompt, FIRST, prompt.button("Add a reason"))
    return prompt, await slack.modal(FIRST)


@both_transports
async def test_a_tap_is_committed_by_the_time_it_is_acknowledged(joined, transport):
    gate, slack = await joined(transport)
    request, card = await asked(gate, slack)
    await slack.tap(card, FIRST, card.button("Approve"))
    assert (await gate.get(request))["decided_by"] == ["first"]
    await slack.until(lambda: "Approved by first" in card.text and list(card.buttons) == ["Revoke"])


@both_transports
async def test_one_tap_rejects_and_a_reason_can_follow(joined, transport):
    gate, slack = await joined(transport)
    request, card = await asked(gate, slack)
    _, modal = await reason_modal(slack, card)
    rejected = await gate.get(request)
    assert (rejected["status"], rejected["comment"]) == ("rejected", None)

    assert await slack.submit(modal, " Not on *Friday*, <!channel> ") == []
    assert (await gate.get(request))["comment"] == "Not on *Friday*, <!channel>"
    await slack.until(lambda: "Not on *Friday*, <!channel>" in card.text)
    assert card.live == []


async def test_only_the_reviewer_who_rejected_can_add_the_reason(joined):
    gate, slack = await joined()
    request, card = await asked(gate, slack)
    prompt, _ = await reason_modal(slack, card)

    assert "not a reviewer" in await answer_to(slack, prompt, BYSTANDER, "Add a reason")
    await slack.tap(prompt, SECOND, prompt.button("Add a reason"))
    [error] = await slack.submit(await slack.modal(SECOND), "Mine")
    assert "rejected" in error.lower()
    assert (await gate.get(request))["comment"] is None


async def test_a_modal_that_does_not_open_is_explained(joined):
    gate, slack = await joined()
    _, card = await asked(gate, slack)
    await answer_to(slack, card, FIRST, "Reject")
    slack.fail("answer", "refused")
    assert "again" in await answer_to(slack, await slack.private_prompt(FIRST), FIRST, "Add a reason")


async def test_a_reviewer_id_from_another_workspace_is_refused_privately_and_audited(joined):
    gate, slack = await joined()
    request, card = await asked(gate, slack)
    before = (card.text, dict(card.buttons))
    slack.move_out(FIRST)

    assert "workspace" in await answer_to(slack, card, FIRST)
    assert (await gate.get(request))["status"] == "pending"
    assert (card.text, card.buttons) == before
    assert slack.messages == [card]
    assert [event["platform_id"] for event in await gate.events() if "foreign_workspace" in event.values()] == [FIRST]


async def test_a_sister_workspace_counts_but_another_organisation_does_not(joined):
    gate, slack = await joined(enterprise="E0000000001")
    request, card = await asked(gate, slack)
    slack.move_out(FIRST, "T0000000998", "E0000000002")
    slack.move_out(SECOND, "T0000000002", "E0000000001")

    assert "workspace" in await answer_to(slack, card, FIRST)
    await slack.tap(card, SECOND, card.button("Approve"))
    assert (await gate.get(request))["decided_by"] == ["second"]


async def test_a_tap_during_a_database_outage_asks_for_another(joined, monkeypatch):
    async def unavailable(_):
        raise DatabaseUnavailable

    gate, slack = await joined()
    request, card = await asked(gate, slack)
    with monkeypatch.context() as patch:
        patch.setattr(gate.services.requests, "get", unavailable)
        assert "try again" in await answer_to(slack, card, FIRST)
    assert (await gate.get(request))["status"] == "pending"
    assert "Approved" in await answer_to(slack, card, FIRST)


async def test_an_unexpected_error_is_answered_and_its_stack_logged(joined, monkeypatch, caplog):
    gate, slack = await joined()
    _, card = await asked(gate, slack)
    monkeypatch.setattr(gate.services.decisions, "decide", lambda *_: 1 / 0)
    assert "may not have counted" in await answer_to(slack, card, FIRST)
    assert "may not have counted" in await slack.fill_in(card, FIRST, card.button("Replan"), "Not now")
    assert [record.exc_info[0] for record in caplog.records if record.exc_info] == [ZeroDivisionError] * 2
