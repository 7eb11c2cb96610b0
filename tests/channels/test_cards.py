"""What a card shows: all of the action, nothing live, no secret, and how the request ended."""

import asyncio
import logging
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.chats import requester_tables, reviewer_tables, stage
from tests.support.harness import running_gate

DANGEROUS_END = "; rm -r /data"
LONG_COMMAND = "echo " + "harmless " * 555 + DANGEROUS_END


@pytest.fixture
async def gate(gate_with):
    return await gate_with(agent=[stage("first")])


def everything_sent(chat):
    return "\n".join([*(message.text for message in chat.messages), *(file.content.decode() for file in chat.files)])


async def test_request_text_is_inert_visible_and_masked(chat, seat, gate, caplog):
    caplog.set_level(logging.DEBUG)
    markup = "<!channel> @everyone <@U0000000001> ``` <b>bold</b> *bold* &amp; /start https://example.org/page"
    token = "abc123def456ghi789"
    args = {
        "markup": markup,
        "hidden": "report\u202etxt.exe zero\u200bwidth safe\rrm",
        "padded": "ls" + "\n" * 300 + "rm -r /data",
        "command": f'curl -H "Authorization: Bearer {token}" https://example.com/x',
        "<!here> @name": 1,
    }
    request = await gate.ask(args=args, action={"target": markup}, summary=markup, workflow=markup)
    card = await seat.card(request)

    assert card.live == []
    assert card.text.count(markup) == 4
    assert "report⟨U+202E⟩txt.exe zero⟨U+200B⟩width safe⟨U+000D⟩rm" in card.text
    assert "ls⟨newline ×299⟩\n│ rm -r /data" in card.text
    assert "https://example.com/x" in card.text
    assert token not in card.text

    (await gate.decide(request, "reject", comment=markup)).expect(200)
    assert markup in await seat.closed(card)
    assert card.live == []
    assert token not in everything_sent(chat) + caplog.text + str(await gate.events())


async def test_text_past_the_limits_is_delivered_whole_before_it_can_be_approved(chat, seat, gate_with):
    cases = {  # what is asked, and how it must read
        "first": (LONG_COMMAND, LONG_COMMAND),
        "second": ("😀x" * 1400 + DANGEROUS_END,) * 2,  # too long only in UTF-16 units
        "third": ("<&\u200b" * 900 + DANGEROUS_END, "<&⟨U+200B⟩" * 900 + DANGEROUS_END),  # and only once escaped
    }
    gate = await gate_with(**{f"for-{name}": [stage(name)] for name in cases})

    async def check(name, command, shown):
        request = await gate.ask("execute", {"command": command}, who=f"for-{name}")
        card = await seat.card(request)
        files = [file for file in chat.files if file.chat == card.chat and file.name in card.text]
        assert any(shown in text for text in (card.text, *(file.content.decode() for file in files)))
        assert "Approved" in await seat.press(card, name, card.button("Approve"))
        assert "Approved" in await seat.closed(card)

    await asyncio.gather(*(check(name, *case) for name, case in cases.items()))


async def test_a_card_whose_attachment_failed_cannot_approve_and_keeps_saying_why(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first"), stage("second")])
    chat.fail("upload", "refused")
    request = await gate.ask("execute", {"command": LONG_COMMAND * 10})
    partial, whole = [await seat.card(request, seat.direct(name)) for name in ("first", "second")]

    await chat.until(lambda: "Can answer: first or second" in partial.text)
    assert partial.button("Approve") is None
    assert "cannot approve" in partial.text
    assert "another card" in await seat.press(partial, "first", whole.button("Approve"))
    assert "Rejected" in await seat.press(partial, "first", partial.button("Reject"))


async def test_withdrawal_closes_every_card(seat, gate_with):
    places = [seat.shared(), seat.direct("first")]
    gate = await gate_with(agent=[stage("first", notify=places)])
    request = await gate.ask()
    cards = [await seat.card(request, place) for place in places]
    approve = cards[0].button("Approve")

    (await gate.post(request, "withdraw")).expect(200)

    for card in cards:
        assert "Withdrawn" in await seat.closed(card)
    assert "withdrawn" in await seat.press(cards[0], "first", approve)
    (await gate.claim(request)).expect(409)


async def test_a_card_ends_by_showing_the_outcome(chat, seat, gate):
    request = await gate.ask()
    card = await seat.card(request)
    await seat.press(card, "first", card.button("Approve"))
    (await gate.claim(request)).expect(200)
    (await gate.post(request, "outcome", {"ok": False})).expect(200)

    await chat.until(lambda: "the action failed" in card.text)
    assert "Approved by first" in card.text
    assert card.buttons == {}


async def test_a_card_follows_the_reviewers_zone_and_the_tools_declared_command(chat, seat, database_url, sayso_home):
    chats, zone = [chat] if chat else [], "Asia/Kathmandu"
    reviewers = reviewer_tables(*chats).replace("[reviewers.first]\n", f'[reviewers.first]\ntimezone = "{zone}"\n')
    tool = '[tools.job]\neffect = "execute"\ncommand_arg = "line"\n'
    config = requester_tables(agent=[stage("first")]) + reviewers + tool
    async with running_gate(database_url, sayso_home, config, chats=chats) as seat.gate:
        request = await seat.gate.ask("job", {"line": "make 1\xa0000"})
        card = await seat.card(request)

    deadline = datetime.fromisoformat(request["expires_at"]).astimezone(ZoneInfo(zone))
    assert f"{deadline:%H:%M}, then nothing runs" in card.text
    assert "make 1⟨U+00A0⟩000" in card.text


@pytest.mark.usefixtures("unpaced")
async def test_a_card_shows_the_running_total(seat, gate_with):
    tables = """
        [[rules]]
        name = "small"
        when = "args.amount <= 80"
        then = "allow"
        [[limits]]
        name = "refunds"
        when = 'tool == "refund"'
        sum = "args.amount"
        per = "args.customer"
        max = 100
        window = "24h"
        then = "ask"
    """
    gate, customer = await gate_with(tables=tables, agent=[stage("first")]), "<!channel> @everyone"
    (await gate.claim(await gate.ask("refund", {"customer": customer, "amount": 80}))).expect(200)
    card = await seat.card(await gate.ask("refund", {"customer": customer, "amount": 50}))

    assert "80 of 100 in the 24 hours to" in card.text
    assert f"this makes 130 · for {customer}" in card.text
    assert card.live == []
