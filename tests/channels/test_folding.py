"""Past ten open cards of one requester in a chat, the rest fold into one message."""

import asyncio

import pytest

from sayso_bot.server.settings import read_config
from sayso_gate.features.cards.folding import unfold
from sayso_gate.features.cards.notice_buttons import open_fold_button
from sayso_storage.folds import Folds, FoldScope
from tests.support.chats import requester_tables, reviewer_tables, stage, user_of
from tests.support.harness import running_gate
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("unpaced")


async def flood(gate, count):
    return [await gate.ask(args={"number": number}) for number in range(count)]


async def fold_of(chat, count):
    return await chat.card(f" {count} more request")


def open_cards(chat):
    return [message for message in chat.messages if message.button("Approve")]


async def statuses(gate, requests):
    return [current["status"] for current in await asyncio.gather(*map(gate.get, requests))]


async def test_a_fold_keeps_its_count_hands_out_cards_and_closes(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first"), stage("second")], other=[stage("first")])
    requests = await flood(gate, 24)
    fold = await fold_of(chat, 14)
    assert "Newest: deploy: number=" in fold.text
    await seat.card(await gate.ask(who="other"))
    assert len(open_cards(chat)) == 11
    assert [event["kind"] for event in await gate.events(requests[-1])] == ["created"]

    await gate.decide(requests[0])
    await seat.card(requests[10])
    await gate.post(requests.pop(), "withdraw")
    assert await fold_of(chat, 12) is fold
    await gate.post(requests[1], "revise", {"revision": 1, "action": {"tool": "deploy", "args": {}}})
    await seat.revision(requests[1], 2)  # takes its own place
    await gate.services.reposting.repost([requests[-1]["id"]], "first", chat.name, user_of(chat, "first"))
    await seat.card(requests[-1])
    await fold_of(chat, 11)

    assert await seat.press(fold, "first", fold.button("Show")) == "Showing 10 more."
    await seat.card(requests[20])
    await fold_of(chat, 1)
    assert await seat.press(fold, "first", fold.button("Reject")) == "Rejected 1."
    assert "Nothing is folded" in await seat.closed(fold)
    assert await statuses(gate, requests[1:]) == ["pending"] * 20 + ["rejected", "pending"]


async def test_a_fold_rejects_only_what_it_counted_and_only_for_a_reviewer_with_the_right(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first", notify=[seat.shared()]), stage("second")])
    *carded, revised, one, another = await flood(gate, 13)
    fold = await fold_of(chat, 3)
    reject, show = fold.button("Reject"), fold.button("Show")
    await gate.post(revised, "revise", {"revision": 1, "action": {"tool": "deploy", "args": {}}})
    later = await gate.ask()
    await fold_of(chat, 4)

    for message, name, value, answer in [
        (fold, "stranger", reject, "not a reviewer"),
        (fold, "third", reject, "not a reviewer of this request"),
        (fold, "second", reject, "only once it has escalated"),
        (fold, "second", show, "only once it has escalated"),
        (fold, "first", fold.button("Reject")[:44] + reject[44:], "not valid"),
        (open_cards(chat)[0], "first", reject, "another card"),
        (fold, "first", reject, "Rejected 2."),
        (fold, "first", reject, "None of the requests"),
    ]:
        assert answer in await seat.press(message, name, value)

    assert await statuses(gate, [one, another, revised, later, *carded]) == ["rejected"] * 2 + ["pending"] * 12
    assert (await gate.events(one))[-1].items() >= {"kind": "rejected", "reviewer": "first"}.items()
    await fold_of(chat, 2)


@pytest.mark.parametrize("transport", ["slack-socket"])
async def test_a_fold_outlives_its_gate_and_ends_with_its_requests(chat, seat, gate_with, database_url, sayso_home):
    config = requester_tables(agent=[stage("first")]) + reviewer_tables(chat)
    async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
        await flood(gate, 12)
        fold = await fold_of(chat, 2)
    gate = await gate_with(agent=[stage("first")])

    assert await seat.press(fold, "first", fold.button("Reject")) == "Rejected 2."
    await seat.closed(fold)
    await gate.ask()
    fold = await fold_of(chat, 1)
    gate.clock.advance(3600)
    await seat.closed(fold)
    left = "SELECT FROM card_places UNION ALL SELECT FROM folds"
    await eventually(lambda: gate.services.database.fetch(left), lambda rows: not rows)


@pytest.mark.parametrize(("transport", "fault"), [("slack-socket", "refused"), ("telegram-polling", "server_error")])
async def test_a_folded_request_escalates_if_the_chat_cannot_hear_of_it(no_backoff, chat, seat, gate_with, fault):
    gate = await gate_with(agent=[stage("first"), stage("second")])
    await seat.card((await flood(gate, 10))[-1])
    chat.fail("post", fault, chat=user_of(chat, "first"), times=1000)

    await seat.card(await gate.ask(), seat.direct("second"))

    assert len(open_cards(chat)) == 11


@pytest.mark.parametrize("transport", ["slack-socket"])
async def test_replicas_share_one_fold_and_post_each_card_once(chat, seat, open_gate):
    config = requester_tables(agent=[stage("first")]) + reviewer_tables(chat)
    gates = [await open_gate(config, chats=[chat]) for _ in range(2)]
    requests = await asyncio.gather(*(gates[number % 2].ask(args={"number": number}) for number in range(26)))
    fold = await fold_of(chat, 16)
    carded = [request for request in requests if any(request["id"] in card.text for card in open_cards(chat))]
    show = open_fold_button(fold.button("Show"), gates[0].services.keys)
    stored = await eventually(lambda: Folds(gates[0].services.database).get(show.fold_id), lambda now: now.message)

    def press(gate, label):
        interactions = gate.services.interactions("slack")
        return interactions.press_notice(user_of(chat, "first"), stored.message, fold.button(label))

    await asyncio.gather(*(gates[number % 2].decide(request) for number, request in enumerate(carded[:4])))
    await fold_of(chat, 12)
    await asyncio.gather(*(press(gate, "Show") for gate in gates))
    await eventually(lambda: gates[0].services.database.fetch("SELECT FROM outbox"), lambda jobs: not jobs)

    cards = [sum(request["id"] in message.text for message in chat.messages) for request in requests]
    assert sorted(cards) in ([0] * 2 + [1] * 24, [1] * 26)  # the presses overlapped, or followed each other
    assert len(chat.messages) == sum(cards) + 1


@pytest.mark.parametrize("transport", ["slack-socket"])
async def test_showing_a_request_that_is_revised_meanwhile_does_not_lose_its_card(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    *_, last = await flood(gate, 11)
    await fold_of(chat, 1)
    folds, scope = Folds(gate.services.database), FoldScope("slack", user_of(chat, "first"), "agent")
    read_by_a_press = await folds.folded(scope)
    await gate.post(last, "revise", {"revision": 1, "action": {"tool": "deploy", "args": {}}})
    await eventually(lambda: folds.folded(scope), lambda places: places[0].slot == 1)

    await unfold(folds, scope, read_by_a_press)

    assert [place.slot for place in await folds.folded(scope)] == [1]


@pytest.mark.parametrize("transport", ["slack-socket"])
async def test_a_folded_card_goes_only_to_someone_who_is_still_asked(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first", "second")])
    oldest, *_, last = await flood(gate, 11)
    await chat.until(lambda: len(chat.messages) == 22)

    gate.config_path.write_text(gate.config_path.read_text().replace('["first", "second"]', '["first", "third"]'))
    await gate.services.epochs.put_in_force(read_config(gate.config_path))
    await gate.decide(oldest)
    await seat.card(last, seat.direct("first"))
    await eventually(lambda: gate.services.database.fetch("SELECT FROM outbox"), lambda jobs: not jobs)

    reached = {message.chat for message in chat.messages if last["id"] in message.text}
    assert reached == {user_of(chat, "first"), user_of(chat, "third")}
