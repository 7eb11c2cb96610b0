"""Erasing a reviewer takes their chat ids and what they had begun to type, whichever replica is asked."""

import re

import pytest

from tests.support.chats import requester_tables, reviewer_tables, stage, user_of
from tests.support.stored import decrypted_history, without_keys
from tests.support.waiting import eventually, until_delivered

pytestmark = pytest.mark.usefixtures("unpaced")


@pytest.fixture
async def replicas(chat, seat, open_gate):
    places = [seat.direct("first"), seat.direct("second"), seat.shared()]
    config = requester_tables(agent=[stage("first", "second", notify=places)]) + reviewer_tables(chat)
    return [await open_gate(config, chats=[chat]) for _ in range(2)]


async def rows_naming(gate, chat_id):
    """As a word, since a short number also turns up inside times and hashes."""
    stored = f"{await without_keys(gate.services.database)}\n{await decrypted_history(gate.services.database)}"
    return [row for row in stored.splitlines() if re.search(rf"(?<![\w.-]){chat_id}(?![\w-])", row)]


async def test_the_operator_erases_a_reviewers_chat_ids_and_spares_a_colleagues(chat, seat, replicas):
    one, other = replicas
    request = await one.ask()
    cards = [await seat.card(request, place) for place in (seat.direct("first"), seat.direct("second"), seat.shared())]
    approve = cards[0].button("Approve")
    await seat.press(cards[0], "first", cards[0].button("Reject"))
    await seat.press(cards[0], "first", approve)  # a refusal is audited with the id too
    for card in cards:
        await seat.closed(card)
    await until_delivered(one)
    own_ids = {user_of(chat, "first"), str(cards[0].chat)}
    assert all([await rows_naming(one, chat_id) for chat_id in own_ids])

    await other.services.eraser.erase_history("first", by_operator=True)
    assert [row for chat_id in own_ids for row in await rows_naming(one, chat_id)] == []
    assert await rows_naming(one, user_of(chat, "second"))
    assert [(await gate.get(request))["decided_by"] for gate in replicas] == [["(erased)"]] * 2


@pytest.mark.parametrize("transport", ["telegram-polling"])
async def test_a_reviewers_prompts_and_unsent_words_go_from_every_chat(chat, seat, replicas):
    polling, other = replicas
    request = await polling.ask()
    direct, shared = [await seat.card(request, place) for place in (seat.direct("first"), seat.shared())]

    async def notes():
        kept = "SELECT key FROM channel_memory WHERE key ~ '^(prompt|feedback):'"
        return {key for (key,) in await other.services.database.fetch(kept)}

    await seat.press(shared, "second", shared.button("Replan"))
    colleagues = await eventually(notes)
    for card in (direct, shared):
        await seat.press(card, "first", card.button("Replan"))
        await chat.reply(card, user_of(chat, "first"), "hmm, is this the right shop?")
    await eventually(notes, lambda keys: len(keys) == 5)
    offer = await chat.until(lambda: next((m for m in chat.messages if m.button("Replan with")), None))

    (await other.call("first", "POST", "/v1/learning/erase", {"confirm": True})).expect(200)
    assert await notes() == colleagues
    assert "not valid" in await seat.press(offer, "first", offer.button("Replan with"))
    assert (await polling.get(request))["status"] == "pending"
