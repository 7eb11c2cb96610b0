"""Mishaps that must not change a decision or hide part of it: previews, stalled answers, secrets, odd text."""

import asyncio
import logging
import re
from urllib.parse import urlencode

import pytest
from aiohttp import ClientTimeout

from sayso_bot.demo.standins.slack.api import WebApi
from tests.support.chats import PLATFORMS, reviewer_tables, stage, user_of
from tests.support.harness import REQUESTERS, running_gate
from tests.support.inbox import Visitor
from tests.support.waiting import eventually

everywhere = pytest.mark.parametrize("transport", [*PLATFORMS, "inbox"])


async def test_with_no_reviewers_left_a_tap_is_refused_privately_and_audited(
    chat, seat, database_url, sayso_home, open_gate
):
    config = REQUESTERS + reviewer_tables(chat)
    async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
        request = await gate.ask()
        card = await seat.card(request, seat.direct("first"))
    gate = await open_gate(REQUESTERS, chats=[chat])

    assert seat.to_stranger in await seat.press(card, "first", card.button("Approve"))

    refused = (await gate.events(request))[-1]
    assert (refused["cause"], refused["platform_id"]) == ("not_reviewer", user_of(chat, "first"))
    assert (await gate.decide(request)).refusal == (401, "bad_key")
    assert (await gate.get(request))["status"] == "pending"
    assert card.button("Approve")


@everywhere
async def test_fetching_every_url_on_a_card_decides_nothing(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    request = await gate.ask(args={"page": f"{gate.url}/inbox"})
    card = await seat.card(request)
    if chat:
        assert card.live == []
        urls = re.findall(r"https?://\S+", " ".join([card.text, *card.buttons.values()]))
        assert urls == [f"{gate.url}/inbox"]  # the requester's own text: the gate adds no link
        paths = ["/inbox"]
    else:
        links = {tag[name] for _, tag in card.tags for name in ("href", "src", "action") if name in tag}
        paths = [link for link in links if link.startswith("/")]
        paths += [f"{card.path}?{urlencode(fields)}" for fields in card.buttons.values()]

    for fetcher in (Visitor(gate), await Visitor.signed_in(gate)):  # a browser that fetches ahead sends its cookie
        for path in paths:
            for method in ("HEAD", "GET"):
                assert (await fetcher.send(method, path, None, {})).status < 500

    assert [event["kind"] for event in await gate.events(request)] == ["created"]
    assert "Approved by first" in await seat.press(card, "first", card.button("Approve"))


@pytest.fixture
def stalled(monkeypatch):
    """Makes Slack sit on private answers until the test ends. It must come before `chat`, which binds its routes."""

    async def sit_on(_, request):
        await request.read()
        await asyncio.Event().wait()

    monkeypatch.setattr(WebApi, "_respond", sit_on)


async def test_the_card_is_updated_though_the_answer_to_the_tap_times_out(
    stalled, chat, seat, gate_with, monkeypatch, caplog
):
    monkeypatch.setattr("sayso_bot.channels.slack.channel._CALL_TIMEOUT", ClientTimeout(total=1))
    monkeypatch.setattr("sayso_bot.channels.telegram.api._TIMEOUT", 1)
    gate = await gate_with(agent=[stage("first")])
    request, user = await gate.ask(), user_of(chat, "first")
    card = await seat.card(request)

    if chat.name == "telegram":
        chat.answers_flow.clear()
        chat.leave_tap(card, user, card.button("Approve"))
    else:
        await chat.tap(card, user, card.button("Approve"))
    await eventually(lambda: re.search("(private answer|answer a tap).*(TimeoutError|Timed out)", caplog.text))

    assert "Approved by first" in await seat.closed(card)
    assert (await gate.get(request))["status"] == "approved"
    assert chat.told(user) == []


@everywhere
async def test_a_bearer_token_is_in_no_card_log_or_history_and_its_host_is_shown(seat, gate_with, caplog):
    caplog.set_level(logging.DEBUG)
    gate, token, host = await gate_with(agent=[stage("first")]), "abc123def456ghi789", "https://example.com/x"
    request = await gate.ask("execute", {"command": f'curl -H "Authorization: Bearer {token}" {host}'})
    card = await seat.card(request)
    shown = [card.text]
    await seat.press(card, "first", card.button("Approve"))
    (await gate.claim(request)).expect(200)
    (await gate.post(request, "outcome", {"ok": True})).expect(200)

    visitor = await Visitor.signed_in(gate)
    shown += [await seat.closed(card), (await visitor.open(request)).html, str(await gate.events(request))]
    assert [host in text for text in shown] == [True] * len(shown)
    history = (await visitor.get("/inbox/history")).html
    assert request["id"] in history
    assert token not in "".join([*shown, history, caplog.text, str(await gate.get(request, who="first"))])


@pytest.mark.parametrize("transport", ["inbox"])  # the chats have this in test_cards.py
async def test_the_inbox_shows_hidden_characters_and_links_no_url(seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    markup = "<!channel> ``` <b>bold</b> https://example.org/page"
    args = {"hidden": "a\u202eb\u200bc\rd", "padded": "ls" + "\n" * 300 + "rm -r /data", "markup": markup}
    page = await seat.card(await gate.ask(args=args))

    assert "a⟨U+202E⟩b⟨U+200B⟩c⟨U+000D⟩d" in page.text
    assert re.search("ls⟨newline ×299⟩\n.{0,2}rm -r /data", page.text)
    assert markup in page.text
    assert "example.org" not in str(page.tags)


async def test_text_that_is_too_long_only_by_the_platforms_count_is_delivered_whole(chat, seat, gate_with):
    limit = {"slack": 3000, "telegram": 4096}[chat.name]
    cases = {"first": "😀" * (limit // 2 + 1) + "end", "second": "<&>" * (limit // 4) + "end"}
    gate = await gate_with(**{f"for-{name}": [stage(name)] for name in cases})

    async def check(name, text):
        card = await seat.card(await gate.ask(args={"note": text}, who=f"for-{name}"))
        files = [file.content.decode() for file in chat.files if file.chat == card.chat and file.name in card.text]
        assert any(text in shown for shown in (card.text, *files))
        assert card.button("Approve")

    await asyncio.gather(*(check(*case) for case in cases.items()))
