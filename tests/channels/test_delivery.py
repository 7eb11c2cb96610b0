"""Cards arrive and are kept true when the platform fails, refuses, dawdles or is flooded."""

import asyncio

import pytest

from tests.support.chats import SlowLine, stage, user_of
from tests.support.harness import key_of
from tests.support.waiting import eventually


async def test_posts_and_updates_are_retried_after_passing_failures(no_backoff, chat, seat, gate_with):
    faults = {"first": "server_error", "second": "rate_limited"}
    gate = await gate_with(agent=[stage(*faults), stage("third")])
    for name, fault in faults.items():
        chat.fail("post", fault, chat=user_of(chat, name))
        chat.fail("update", fault, chat=user_of(chat, name))
    request = await gate.ask()

    cards = [await seat.card(request, seat.direct(name)) for name in faults]
    await seat.press(cards[0], "first", cards[0].button("Approve"))
    for card in cards:
        assert "Approved by first" in await seat.closed(card)
    assert len(chat.messages) == len(cards)


async def test_after_a_lost_reply_either_card_decides_once_and_neither_stays_dead(no_backoff, chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")], other=[stage("second")])

    async def check(requester, reviewer, order):
        user = user_of(chat, reviewer)
        chat.fail("post", "lost_reply", chat=user)
        request = await gate.ask(who=requester)
        await chat.until(lambda: sum(message.chat == user for message in chat.messages) == 2)
        one, another = [message for message in chat.messages if message.chat == user][::order]
        approve, reject = one.button("Approve"), another.button("Reject")

        assert "Approved" in await seat.press(one, reviewer, approve)
        assert "already been approved" in await seat.press(another, reviewer, reject)
        assert "Approved" in await seat.closed(one)
        assert "Approved" in await seat.closed(another)
        assert [event["kind"] for event in await gate.events(request)].count("approved") == 1

    await asyncio.gather(check("agent", "first", 1), check("other", "second", -1))
    assert len(chat.messages) == 4


async def test_the_card_is_updated_though_the_answer_to_the_tap_fails(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    request = await gate.ask()
    card = await seat.card(request)
    chat.fail("answer", "refused")

    await chat.tap(card, user_of(chat, "first"), card.button("Approve"))

    assert "Approved by first" in await seat.closed(card)
    assert (await gate.get(request))["status"] == "approved"
    assert chat.told(user_of(chat, "first")) == []


async def test_a_refused_card_escalates_at_once_and_with_nobody_left_ends_as_undelivered(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first"), stage("second")], other=[stage("third")])
    for name in ("first", "third"):
        chat.fail("post", "refused", chat=user_of(chat, name))
    escalated, lost = await gate.ask(), await gate.ask(who="other")

    card = await seat.card(escalated, seat.direct("second"))
    assert "Approved by second" in await seat.press(card, "second", card.button("Approve"))

    ended = await gate.answered(lost)
    assert (ended["status"], ended["reason"], ended["decided_by"]) == ("expired", "undelivered", [])
    assert chat.name in (await gate.events(lost))[-1]["cause"].lower()
    assert chat.messages == [card]


@pytest.mark.parametrize("transport", ["telegram-polling"])
async def test_a_refused_card_does_not_end_a_request_that_an_earlier_stage_can_answer(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first", timeout="10m"), stage("second")])
    chat.fail("post", "refused", chat=user_of(chat, "second"))
    request = await gate.ask()
    card = await seat.card(request)

    gate.clock.advance(600)
    await eventually(lambda: gate.events(request), lambda events: "trouble" in events[-1])

    assert "Approved by first" in await seat.press(card, "first", card.button("Approve"))


async def test_a_passing_fault_gives_the_next_stage_no_right(no_backoff, unpaced, chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first"), stage("second")])
    chat.fail("post", "server_error", times=7)  # with the real backoff, half a minute at least
    request = await gate.ask()

    await seat.card(request, seat.direct("first"))

    assert (await gate.decide(request, who="second")).refusal == (403, "stage_not_open")


async def test_an_outage_escalates_only_towards_a_stage_that_can_be_reached(no_backoff, unpaced, chat, gate_with):
    async with SlowLine(chat, "no chat").open() as line:
        gate = await gate_with(
            through=line,
            tables=f'[reviewers.terminal]\nkey = "{key_of("terminal")}"\n',
            agent=[stage("first"), stage("second")],
            other=[stage("third"), stage("second"), stage("terminal")],
        )
        line.down = True
        cut_off, reachable = await gate.ask(), await gate.ask(who="other")

        await gate.until(reachable, waiting_for=["third", "second", "terminal"])
        attempts = "SELECT max(attempts) FROM outbox WHERE flow = 'post:agent'"
        await eventually(lambda: gate.services.database.value(attempts), lambda count: count > 9)

        assert (await gate.get(cut_off))["waiting_for"] == ["first"]


async def test_a_card_that_keeps_failing_escalates_long_before_its_timeout(no_backoff, unpaced, chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first"), stage("second")])
    chat.fail("post", "server_error", chat=user_of(chat, "first"), times=1000)
    request = await gate.ask()

    await seat.card(request, seat.direct("second"))

    assert [event["reason"] for event in await gate.events(request) if event["kind"] == "escalated"] == ["undelivered"]


async def test_a_flood_holds_up_neither_the_card_of_another_requester_nor_its_update(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first", timeout="10m"), stage("second")], other=[stage("first")])
    flood = await asyncio.gather(*(gate.ask(args={"number": number}) for number in range(200)))
    gate.clock.advance(600)  # as the flood escalates, each of its cards is also due for a redraw
    await chat.card("number", chat=user_of(chat, "second"))
    ahead = len(chat.messages)

    card = await seat.card(await gate.ask(who="other"))
    assert sum(message.chat == card.chat for message in chat.messages[ahead:]) <= 3
    await seat.press(card, "first", card.button("Reject"))
    assert "Rejected" in await seat.closed(card)

    owed = await gate.services.database.fetch(
        """SELECT payload FROM outbox WHERE lane = $1 AND flow = 'post:agent'
           UNION ALL SELECT request_id FROM card_places WHERE folded AND channel || ':' || chat = $1""",
        seat.direct("first"),
    )
    posted = [message.text for message in chat.messages if message.chat == card.chat]
    queued_or_posted = " ".join([*(row["payload"] for row in owed), *posted])
    assert [request["id"] for request in flood if request["id"] not in queued_or_posted] == []


async def test_a_chat_that_does_not_answer_holds_up_no_other(chat, seat, gate_with):
    async with SlowLine(chat, user_of(chat, "first")).open() as line:
        gate = await gate_with(through=line, agent=[stage("first")], other=[stage("second")])
        held = await gate.ask()
        await line.holding.wait()

        card = await seat.card(await gate.ask(who="other"))
        await seat.press(card, "second", card.button("Approve"))
        await seat.closed(card)
        assert chat.messages == [card]

        line.released.set()
        await seat.card(held)
        assert [event["kind"] for event in await gate.events(held)] == ["created"]  # the first call, not a retry


@pytest.mark.parametrize("transport", ["slack-socket"])
async def test_a_fault_in_one_lane_of_the_outbox_stops_no_other(seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    await gate.services.database.fetch("INSERT INTO outbox (kind, lane, flow, payload) VALUES ('card', 'a', 'a', '{')")

    card = await seat.card(await gate.ask())
    await seat.press(card, "first", card.button("Approve"))

    assert "Approved" in await seat.closed(card)
