"""The one card that the items of a batch share."""

import asyncio

import pytest

from tests.support.chats import requester_tables, reviewer_tables, stage, user_of
from tests.support.harness import running_gate
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("unpaced")

ONLY_TELEGRAM = pytest.mark.parametrize("transport", ["telegram-polling"])


def refund(amount, customer=None, **fields):
    args = {"amount": amount, "currency": "EUR", "customer": customer or f"c{amount}"}
    return {"action": {"tool": "refund", "args": args}, **fields}


async def submit(gate, items, **fields):
    return (await gate.call("agent", "POST", "/v1/batches", {"items": items, **fields})).expect(201)


async def refunds(gate, count):
    return await submit(gate, [refund(amount) for amount in range(1, count + 1)])


async def statuses(gate, batch):
    return [item["status"] for item in await asyncio.gather(*map(gate.get, batch["items"]))]


async def delivered(gate):
    await eventually(lambda: gate.services.database.fetch("SELECT FROM outbox"), lambda jobs: not jobs)


def asking(chat):
    return [message for message in chat.messages if message.button("Reject")]


async def test_thirty_refunds_are_one_card_that_outlives_a_restart_and_follows_them(
    chat, seat, database_url, sayso_home
):
    config = requester_tables(agent=[stage("first")]) + reviewer_tables(chat)
    items = [refund(amount) for amount in range(1, 30)] + [refund(900, "c7")]
    async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
        batch = await submit(gate, items, summary="<!here> @everyone *see* https://example.com")
        card = await seat.card(batch)
        await delivered(gate)
    assert (chat.messages, card.live, list(card.buttons)) == ([card], [], ["Approve all", "Reject all"])
    for fact in ("30 × refund", "1335 EUR", "900 EUR (item 30)", "items 7, 30 have customer c7", "@everyone"):
        assert fact in card.text
    [file] = chat.files
    assert all(
        f"amount: {amount}\ncurrency: EUR\ncustomer: c{amount}\n" in file.content.decode() for amount in range(1, 30)
    )

    async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
        assert "not a reviewer" in await seat.press(card, "second", card.button("Approve"))
        (await gate.decide(batch["items"][0], "reject")).expect(200)
        assert "29 approved" in await seat.press(card, "first", card.button("Approve"))

        async def run(item):
            (await gate.claim(item)).expect(200)
            (await gate.post(item, "outcome", {"ok": item["args"]["amount"] > 3})).expect(200)

        await asyncio.gather(*map(run, batch["items"][1:28]))
        await chat.until(lambda: "25 succeeded, 2 failed, 2 approved, 1 rejected" in card.text)
        assert "2 revoked" in await seat.press(card, "first", card.button("Revoke 2"))
        await chat.until(lambda: not card.buttons)
        assert (await gate.claim(batch["items"][-1])).refusal == (409, "rejected")


async def test_a_card_holds_one_route_and_a_change_to_an_item_replaces_it(chat, seat, gate_with, monkeypatch):
    monkeypatch.setattr("sayso_gate.features.cards.sharing.LOOKS_FOR_STRAGGLERS", 1)
    rule = '[[rules]]\nname = "large"\nwhen = "args.amount > 100"\nthen = "ask"\nroute = "other"\n'
    gate = await gate_with(agent=[stage("first")], other=[stage("first")], tables=rule)
    batch = await submit(gate, [refund(1), refund(2), refund(3), refund(700)])
    one, two, _, large = batch["items"]
    card = await seat.card(batch)
    assert (await seat.card(large)).button("Replan")  # alone on its route, so an ordinary card
    assert ("customer: c3" in card.text, "customer: c700" in card.text, chat.files) == (True, False, [])

    for item, amount, total in [(two, 20, "24 EUR"), (one, 500, "23 EUR")]:
        approve = card.button("Approve")
        (await gate.post(item, "revise", {"revision": 1, **refund(amount)})).expect(200)
        assert "An item has changed" in await seat.press(card, "first", approve)
        assert await seat.is_replaced(card)
        card = await chat.card(total)
    assert "customer: c500" not in card.text
    assert "2 rejected" in await seat.press(card, "first", card.button("Reject"))
    assert await statuses(gate, batch) == ["pending", "rejected", "rejected", "pending"]


async def test_a_batch_is_reminded_escalated_listed_and_expired_as_one(chat, seat, say, gate_with):
    first = '{ reviewers = ["first"], timeout = "1h", remind_before = "10m" }'
    gate = await gate_with(agent=[first, stage("second")])
    batch = await refunds(gate, 12)
    await seat.card(batch)
    await delivered(gate)
    gate.clock.advance(55 * 60)
    await chat.until(lambda: any("12 actions, such as" in message.text for message in chat.messages))
    await delivered(gate)
    gate.clock.advance(6 * 60)
    assert "12 × refund" in (await seat.card(batch, seat.direct("second"))).text
    await delivered(gate)
    assert len(chat.messages) == 3

    assert "12 actions, such as" in (await say("first", "pending")).text
    await delivered(gate)
    cards = asking(chat)
    assert len(cards) == 3
    gate.clock.advance(3600)
    await chat.until(lambda: all("12 expired" in card.text and not card.buttons for card in cards))


async def test_a_tap_is_one_vote_on_each_item_that_the_reviewer_may_answer(chat, seat, gate_with):
    everyone = stage("first", "second", "third", notify=[seat.shared()])
    route = f"[routes.pair]\nquorum = 2\nself_approval = false\nstages = [{everyone}]\n"
    rule = '[[rules]]\nname = "all"\nwhen = "true"\nthen = "ask"\nroute = "pair"\n'
    gate = await gate_with(agent=[stage("first")], tables=route + rule)
    batch = await submit(gate, [refund(1, on_behalf_of=name) for name in ("first", "third", "third")])
    card = await seat.card(batch, seat.shared())
    assert "Can answer" not in card.text  # it differs among the items
    assert "for 2; 2 still need more. Left 1" in await seat.press(card, "first", card.button("Approve"))
    await seat.press(card, "second", card.button("Approve"))
    assert await statuses(gate, batch) == ["pending", "approved", "approved"]


async def test_without_its_file_a_card_cannot_approve_and_the_next_stage_gets_one(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first"), stage("second")])
    chat.fail("upload", "refused")
    batch = await refunds(gate, 40)
    card = await seat.card(batch, seat.direct("first"))
    assert list(card.buttons) == ["Reject all"]
    later = await seat.card(batch, seat.direct("second"))
    assert "40 × refund" in later.text
    assert "another card" in await seat.press(card, "first", later.button("Approve"))


@ONLY_TELEGRAM
async def test_a_batch_takes_one_place_and_folds_whole(chat, seat, gate_with, monkeypatch):
    monkeypatch.setattr("sayso_gate.features.cards.folding.MOST_OPEN_CARDS", 1)
    gate = await gate_with(agent=[stage("first")])
    shown, next_up, last = [
        await refunds(gate, 3),
        *[await submit(gate, [refund(n + at) for at in range(4)]) for n in (10, 20)],
    ]
    fold = await chat.card("8 more requests")
    await gate.decide(next_up["items"][0])  # it held the batch's place
    await chat.card("7 more requests")
    await delivered(gate)
    card = await seat.card(shown)
    await seat.press(card, "first", card.button("Approve"))
    await seat.card(last)
    await chat.card("3 more requests")
    assert await seat.press(fold, "first", fold.button("Reject")) == "Rejected 3."
    assert await statuses(gate, next_up) == ["approved", "rejected", "rejected", "rejected"]


@ONLY_TELEGRAM
async def test_a_card_adds_up_the_declared_amount_and_says_what_passes_a_limit_together(seat, gate_with):
    limit = '[[limits]]\nname = "daily"\nwhen = "true"\nsum = "amount"\nmax = 100\nwindow = "24h"\nthen = "ask"\n'
    gate = await gate_with(agent=[stage("first")], tables='[tools.pay]\namount_arg = "eur"\n' + limit)
    batch = await submit(gate, [{"action": {"tool": "pay", "args": {"eur": eur}}} for eur in (60, 60, -500)])
    text = (await seat.card(batch)).text
    for fact in ("Total: 120 (", "in no total: item 3", "Equal actions: items 1, 2", "0 of 100 used; these make 120"):
        assert fact in text


@ONLY_TELEGRAM
async def test_a_typed_reply_answers_for_all_or_for_none(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    batch = await refunds(gate, 3)
    card, user = await seat.card(batch), user_of(chat, "first")
    for text, answer in [
        ("approve: 1 and 2", "decided nothing"),
        ("reject 3", "decided nothing"),
        ("yes to the first", "decided nothing"),
        ("edit amount=1", "cannot edit"),
        ("Approve all", "3 approved"),
    ]:
        assert await statuses(gate, batch) == ["pending"] * 3
        seen = len(chat.messages)
        await chat.reply(card, user, text)
        assert answer in (await chat.until(lambda seen=seen: chat.messages[seen:]))[0].text


@ONLY_TELEGRAM
async def test_a_card_with_no_file_still_shows_every_waiting_item_after_one_has_run(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")], tables='[tools.refund]\nsensitivity = "high"\n')
    batch = await submit(gate, [refund(amount, evidence="It was charged twice. " * 30) for amount in range(1, 9)])
    card, first = await seat.card(batch), batch["items"][0]
    (await gate.decide(first)).expect(200)
    (await gate.claim(first)).expect(200)
    (await gate.post(first, "outcome", {"ok": True})).expect(200)
    await chat.until(lambda: "1 succeeded" in card.text)
    assert (chat.files, "Approve all" in card.buttons) == ([], True)
    assert "attached file" not in card.text
    assert all(f"customer: c{amount}" in card.text for amount in range(2, 9))


@ONLY_TELEGRAM
async def test_failures_that_follow_one_another_make_one_notice(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    batch = await refunds(gate, 3)
    card = await seat.card(batch)
    await seat.press(card, "first", card.button("Approve"))
    for item in batch["items"]:
        (await gate.claim(item)).expect(200)
    for item, minutes, notices in zip(batch["items"], (0, 9, 2), (1, 1, 2), strict=True):
        gate.clock.advance(minutes * 60)
        (await gate.post(item, "outcome", {"ok": False})).expect(200)
        await delivered(gate)
        assert sum("that you approved" in message.text for message in chat.messages) == notices
    assert "3 actions" in chat.messages[-1].text
