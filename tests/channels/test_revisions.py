"""Edits, replans, stale approvals and teams: the contract beyond a plain yes or no."""

import pytest

from sayso.digest import action_digest
from tests.support.chats import CHATS, PLATFORMS, ChatSeat, reviewer_tables, stage
from tests.support.harness import key_of
from tests.support.inbox import InboxSeat

REFUNDS = '[tools.refund]\neditable = { amount = "new > 0 && new <= old", note = "true" }\n'
REFUND = {"order": "A1", "amount": 100, "note": "late"}


@pytest.fixture(params=[*PLATFORMS, "inbox"])
def transport(request):
    return request.param


def team(*stages):
    """A route that needs two people, neither of them the one for whom the request is made."""
    return (
        f'[requesters.agent]\nkey = "{key_of("agent")}"\n'
        f"[routes.default]\nquorum = 2\nself_approval = false\nstages = [{', '.join(stages)}]\n"
    )


async def test_an_edit_makes_a_new_card_and_the_old_one_decides_nothing(seat, gate_with):
    gate = await gate_with(agent=[stage("first")], tables=REFUNDS)
    request = await gate.ask("refund", REFUND)
    old = await seat.card(request)
    approve, edit = old.button("Approve"), old.button("Edit")

    await seat.edit(old, "first", amount="60")
    new = await seat.revision(request, 2)
    assert new.text.index("edited by first") < new.text.index("amount: 100 → 60") < new.text.index("Can answer")
    assert await seat.is_replaced(old)
    assert "not the one that you saw" in await seat.press(old, "first", approve)
    assert "not the one that you saw" in await seat.edit(old, "first", edit, amount="1")
    edited = await gate.get(request)
    assert (edited["status"], edited["action"]["args"]) == ("pending", REFUND | {"amount": 60})

    assert "Approved" in await seat.press(new, "first", new.button("Approve"))
    (await gate.claim(edited)).expect(200)


async def test_a_forbidden_edit_is_refused_with_the_cause(seat, gate_with):
    gate = await gate_with(agent=[stage("first")], tables=REFUNDS)
    request = await gate.ask("refund", REFUND)
    card = await seat.card(request)

    assert seat.to_stranger in await seat.edit(card, "stranger", amount="60")
    assert "At most 100." in await seat.edit(card, "first", amount="101")
    assert await gate.get(request) == request
    causes = [event.get("cause") for event in await gate.events(request)]
    assert causes == [None, *seat.stranger_causes, "out_of_bounds"]


async def test_replan_feedback_reaches_the_requester(seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    request = await gate.ask()
    card = await seat.card(request)
    assert not card.button("Edit")

    await seat.replan(card, "first", "yes")  # feedback, whatever it says
    answered = await gate.answered(request)
    assert (answered["status"], answered["comment"], answered["decided_by"]) == ("replan", "yes", ["first"])
    assert "Feedback: yes" in await seat.closed(card)


async def test_after_a_stale_approval_the_new_card_shows_the_difference(seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    request = await gate.ask(action={"preconditions": {"price": "9 EUR"}})
    card = await seat.card(request)
    await seat.press(card, "first", card.button("Approve"))

    action = request["action"] | {"preconditions": {"price": "12 EUR"}}
    (await gate.claim(request, action_digest=action_digest(action))).expect(409)
    (await gate.post(request, "revise", {"revision": 1, "action": action})).expect(200)

    text = (await seat.revision(request, 2)).text
    assert "Precondition price: 9 EUR → 12 EUR" in text
    assert "earlier approval is void" in text


async def test_a_quorum_counts_people_and_never_the_one_for_whom_it_is_asked(open_gate):
    async with CHATS[PLATFORMS[0]]() as slack, CHATS[PLATFORMS[1]]() as telegram:
        seats = [ChatSeat(slack), ChatSeat(telegram)]
        everyone = stage("first", "second", "third", notify=[seat.shared() for seat in seats])
        gate = await open_gate(team(everyone) + reviewer_tables(slack, telegram), chats=[slack, telegram])
        request = await gate.ask(on_behalf_of="third")
        cards = [await seat.card(request) for seat in seats]

        for seat, card in zip(seats, cards, strict=True):
            assert "on your behalf" in await seat.press(card, "third", card.button("Approve"))
            assert "on your behalf" in await seat.replan(card, "third", "never mind")
            assert "1 more needed" in await seat.press(card, "first", card.button("Approve"))
            assert "first said yes" in (await seat.chat.card("1 of 2")).text
        assert "on your behalf" in await telegram.answer_to(await telegram.reply(cards[1], telegram.users[2], "yes"))
        inbox = InboxSeat()
        inbox.gate = gate
        page = await inbox.card(request, "second")
        for label in ("Approve", "Reject", "Replan"):
            assert "on your behalf" in await inbox.press(page, "third", page.button(label))
        assert "on your behalf" in (await inbox.card(request, "third")).text
        assert "1 more needed" in await inbox.press(page, "first", page.button("Approve"))
        assert (await gate.get(request))["approvals"] == ["first"]

        await seats[0].press(cards[0], "second", cards[0].button("Approve"))
        assert (await gate.get(request))["decided_by"] == ["first", "second"]
