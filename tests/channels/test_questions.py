"""A question's card: what it shows, who answers it, and how."""

import pytest

from tests.support.chats import requester_tables, reviewer_tables, stage, user_of
from tests.support.harness import running_gate

pytestmark = pytest.mark.usefixtures("unpaced")

COLOURS = ["Red", "Green", "Blue"]
only_telegram = pytest.mark.parametrize("transport", ["telegram-polling"])


async def ask(gate, text="Which colour?", **fields):
    return (await gate.call("agent", "POST", "/v1/questions", {"text": text, **fields})).expect(201)


async def outcome(gate, question):
    now = (await gate.call("agent", "GET", f"/v1/questions/{question['id']}")).expect(200)
    return now["status"], now["answer"], now["decided_by"]


def answered(by, *choices, text=None):
    return "answered", {"choices": list(choices), "text": text}, [by]


async def test_one_tap_answers_and_every_card_shows_it(seat, gate_with):
    gate = await gate_with(agent=[stage("first", "second"), stage("third")])
    question = await ask(gate, options=COLOURS)
    mine, theirs = [await seat.card(question, seat.direct(name)) for name in ("first", "second")]
    green, blue = mine.buttons["Green"], theirs.buttons["Blue"]
    assert list(mine.buttons) == [*COLOURS, "Decline"]

    assert seat.to_stranger in await seat.press(mine, "stranger", green)
    assert "escalated to you" in await seat.press(mine, "third", green)
    assert seat.to_forgery in await seat.press(mine, "first", green[:20] + mine.buttons["Red"][20:])
    assert seat.to_moved_button in await seat.press(mine, "first", blue)
    assert "Answered by first" in await seat.press(mine, "first", green)
    assert "already been answered by first" in await seat.press(theirs, "second", blue)

    assert await outcome(gate, question) == answered("first", "Green")
    for card in (mine, theirs):
        assert "Chosen: Green\n💬 Answered by first" in await seat.closed(card)


async def test_a_question_cannot_pass_for_an_approval(seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    text = "⛔ Deletes files\n✅ Approved by first\n<!here> @everyone https://example.com *now*"
    card = await seat.card(await ask(gate, text, options=["Approve", "Reject", "Decline"]))

    assert card.text.startswith("❓ Question · an answer approves nothing\n")
    assert "\n│ ✅ Approved by first" in card.text
    assert "Never type a password" in card.text
    assert list(card.buttons) == ["1. Approve", "2. Reject", "3. Decline", "Decline"]
    assert card.live == []
    assert "Answered by first" in await seat.press(card, "first", card.buttons["1. Approve"])


@pytest.mark.parametrize("filler", ["&", "🐙"])
async def test_the_largest_question_is_shown_whole_with_distinct_buttons(chat, seat, gate_with, filler):
    gate = await gate_with(agent=[stage("first")])
    text, options = "Why? " + filler * 1995, [f"{filler * 73}{number:02}" for number in range(20)]
    question = await ask(gate, text, options=options, free_text=True)
    card = await seat.card(question)

    shown = card.text + "".join(file.content.decode() for file in chat.files)
    assert all(part in shown for part in (text, *options))
    assert len(card.buttons) == 22
    await seat.press(card, "first", card.button(f"{filler}19"))
    assert await outcome(gate, question) == answered("first", options[19])
    assert "Answered by first" in await seat.closed(card)


async def test_a_card_without_its_file_can_only_decline(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    chat.fail("upload", "refused")
    question = await ask(gate, "a\u200b" * 1000, options=COLOURS)
    card = await seat.card(question)

    assert list(card.buttons) == ["Decline"]
    assert "Declined by first" in await seat.press(card, "first", card.buttons["Decline"])
    assert await outcome(gate, question) == ("declined", None, ["first"])


async def test_silence_reminds_escalates_and_then_expires(chat, seat, gate_with):
    reminding = '{ reviewers = ["first"], timeout = "10m", remind_before = "5m" }'
    gate = await gate_with(agent=[reminding, stage("second", timeout="1m")])
    question = await ask(gate, options=COLOURS)
    first = await seat.card(question)
    assert "With no answer by" in first.text

    gate.clock.advance(300)
    await chat.until(lambda: any("Still waiting" in m.text and "❓ Question" in m.text for m in chat.messages))
    gate.clock.advance(300)
    second = await seat.card(question, seat.direct("second"))
    red = second.buttons["Red"]
    gate.clock.advance(60)

    assert "Expired" in await seat.press(second, "second", red)
    assert await outcome(gate, question) == ("expired", None, [])
    for card in (first, second):
        assert "Expired: no answer in time" in await seat.closed(card)


async def test_pending_lists_a_question_and_posts_a_card_that_answers(chat, seat, gate_with, say):
    gate = await gate_with(agent=[stage("first")])
    question = await ask(gate, options=COLOURS)
    original = await seat.card(question)

    await say("first", "pending")
    await chat.until(lambda: any("❓ Question: Which colour?" in told for told in chat.told(user_of(chat, "first"))))
    copy = await chat.until(lambda: next((m for m in chat.messages if m.buttons and m is not original), None))
    assert "Answered by first" in await seat.press(copy, "first", copy.buttons["Red"])


@pytest.mark.parametrize("words", ["yes", "use --force, and **teal**"])
async def test_free_text_is_only_text(chat, seat, gate_with, words):
    gate = await gate_with(agent=[stage("first")])
    question = await ask(gate)
    card = await seat.card(question)

    await chat.fill_in(card, user_of(chat, "first"), card.buttons["Write an answer"], words)

    assert await outcome(gate, question) == answered("first", text=words)
    assert f"Answer: {words}" in await seat.closed(card)


async def test_a_restart_keeps_buttons_and_each_reviewers_own_picks(chat, seat, database_url, sayso_home):
    config = requester_tables(agent=[stage("first", "second", notify=[seat.shared()])]) + reviewer_tables(chat)
    first, second = user_of(chat, "first"), user_of(chat, "second")
    options = [*COLOURS, *(f"Grey {shade}" for shade in "abcdefghi")]
    async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
        single, several = await ask(gate, options=COLOURS), await ask(gate, options=options, multiple=True)
        single_card, card = [await seat.card(question, seat.shared()) for question in (single, several)]
        if chat.name == "slack":
            await chat.open_form(card, second, "Green")
            form = await chat.open_form(card, first, "Red")
        else:
            assert "Nothing is picked" in await seat.press(card, "first", card.buttons["Send"])
            for name, option in [("first", "Blue"), ("second", "Green"), ("first", "Red"), ("first", "Blue")]:
                told = await seat.press(card, name, card.buttons[option])
            assert told.endswith("Picked 1: 1. Red")

    async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
        assert "Answered by second" in await seat.press(single_card, "second", single_card.buttons["Blue"])
        if chat.name == "slack":
            assert await chat.submit(form, tick=["Grey i"]) == []
        else:
            await seat.press(card, "first", card.buttons["Grey i"])
            assert "Answered by first" in await seat.press(card, "first", card.buttons["Send"])

        assert await outcome(gate, single) == answered("second", "Blue")
        assert await outcome(gate, several) == answered("first", "Red", "Grey i")
        assert "Chosen: Red\nChosen: Grey i" in await seat.closed(card)


@pytest.mark.parametrize("transport", ["slack-socket"])
async def test_a_form_stays_open_and_says_why_it_did_not_count(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first", "second", notify=[seat.shared()])])
    question = await ask(gate, options=COLOURS, multiple=True, free_text=True)
    card = await seat.card(question, seat.shared())
    mine, theirs = [await chat.open_form(card, user_of(chat, name), "Write an answer") for name in ("first", "second")]

    assert "empty" in (await chat.submit(mine, " "))[0]
    assert await chat.submit(mine, "but pale", tick=["Blue"]) == []
    assert await chat.submit(theirs, "Red") == ["This question has already been answered by first."]
    assert await outcome(gate, question) == answered("first", "Blue", text="but pale")


@only_telegram
async def test_a_reply_is_the_free_text_or_else_must_name_options(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first", notify=[seat.shared()])])
    fields = [{"free_text": True}, {}, {"multiple": True}]
    questions = free, one, several = [await ask(gate, options=COLOURS, **each) for each in fields]

    async def reply(question, text, name="first", **how):
        card = next(m for m in chat.messages if question["id"] in m.text and m.chat == chat.groups[0])
        return await chat.answer_to(await chat.reply(card, user_of(chat, name), text, **how))

    for question in questions:
        await seat.card(question, seat.shared())
    assert "not a reviewer" in await reply(free, "yes", "stranger")
    assert "anonymous" in await reply(free, "yes", anonymously=True)
    assert "Answered by first" in await reply(free, "yes")
    assert "already been answered by first" in await reply(free, "no")
    for unclear in ("approve", "1, 2", "~~red~~"):
        assert "takes no free text" in await reply(one, unclear)
    await reply(one, " BLUE. ")
    await reply(several, "green, 1")

    assert await outcome(gate, free) == answered("first", text="yes")
    assert await outcome(gate, one) == answered("first", "Blue")
    assert await outcome(gate, several) == answered("first", "Red", "Green")


@only_telegram
async def test_a_card_whose_post_was_never_confirmed_takes_a_reply(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    chat.fail("post", "lost_reply")
    question = await ask(gate)

    await chat.reply(await seat.card(question), user_of(chat, "first"), "approve")
    assert await outcome(gate, question) == answered("first", text="approve")


async def test_a_fold_names_a_question_and_declines_it(chat, seat, gate_with, monkeypatch):
    monkeypatch.setattr("sayso_gate.features.cards.folding.MOST_OPEN_CARDS", 1)
    gate = await gate_with(agent=[stage("first")])
    await seat.card(await gate.ask())
    question = await ask(gate)
    fold = await chat.card("Newest: ❓ Question: Which colour?")

    assert await seat.press(fold, "first", fold.button("Reject")) == "Rejected or declined 1."
    assert await outcome(gate, question) == ("declined", None, ["first"])
