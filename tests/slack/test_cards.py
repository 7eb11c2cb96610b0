"""Cards inside Slack's limits, and Slack's failures as the gate sees them."""

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso_bot.channels.cards.fit import fit
from sayso_bot.channels.cards.model import Button, Card, Field, Part, Section
from sayso_bot.channels.slack.api import SlackApi, translated_failures
from sayso_bot.channels.slack.render import as_update, card_message, fits
from sayso_bot.channels.slack.settings import Settings
from sayso_bot.cli.init.platform import Unpaced
from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.slack.api import APP_TOKEN, BOT_TOKEN
from sayso_bot.demo.standins.slack.blocks import Breach, read_message
from sayso_gate.features.cards.redrawing import Redrawing
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.model.request import Verb
from sayso_storage.chats import CardMessages
from tests.slack.people import CHANNEL, DIRECT, FIRST, asked
from tests.support.waiting import eventually

LONG = "echo fine; " * 2000 + "rm -r /data"
TWO_STAGES = f"""{DIRECT}
[reviewers.second]
key = "second-key-for-tests"
[routes.default]
stages = [{{ reviewers = ["first"] }}, {{ reviewers = ["second"] }}]
"""

pieces = st.sampled_from(["<!channel>", "<@U1>", "```", "*a*", "&amp;", ":x:", "https://example.com", "😀", "\n", "a"])
texts = st.builds(lambda parts, times: "".join(parts) * times, st.lists(pieces, max_size=4), st.integers(1, 900))


@given(st.lists(st.builds(Field, st.just("name") | texts, texts), min_size=1, max_size=8))
def test_any_text_is_inert_and_whole_on_the_card_or_in_its_file(fields):
    buttons = tuple(Button(verb, verb.capitalize(), "t" * 40, "plain") for verb in Verb)
    sections = (Section(None, tuple(fields)), Section(None, (fields[0],), Part.DETAILS))
    fitted = fit(
        Card(request_id="id", preview=fields[0].value[:160], sections=sections, footer=("Expires",), buttons=buttons),
        fits,
    )
    assert read_message(as_update(card_message(fitted.card))).live == []
    shown = read_message(card_message(fitted.card))
    assert shown.live == []
    assert [button["action_id"] for button in shown.buttons] == [*Verb, "with_reason"]
    assert fitted.attachment or all(field.label in shown.text and field.value in shown.text for field in fields)


def test_the_stand_in_notices_markup_and_oversize_text():
    def section(text):
        return {"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": text}}]}

    assert read_message(section("<!here> *now* &lt;b&gt;")).live == ["<!here>", "*now*"]
    with pytest.raises(Breach, match="invalid_blocks"):
        read_message(section("😀" * 1501))


async def test_a_long_action_is_attached_in_a_direct_message_which_is_later_updated(joined):
    gate, slack = await joined(config=DIRECT)
    _, card = await asked(gate, slack, args={"command": LONG})
    [file] = slack.files
    assert (card.chat, file.chat) == (FIRST, FIRST)
    assert LONG in file.content.decode()
    assert file.name in card.text
    await slack.tap(card, FIRST, card.button("Approve"))
    await slack.until(lambda: "Approved by first" in card.text)
    assert slack.files == [file]


async def test_a_refused_file_leaves_a_card_that_cannot_approve_and_keeps_saying_why(joined):
    gate, slack = await joined(config=TWO_STAGES)
    slack.fail("upload", "refused")
    _, card = await asked(gate, slack, args={"command": LONG})
    await slack.until(lambda: "first or second" in card.text)
    assert list(card.buttons) == ["Reject", "Replan"]
    assert "cannot approve" in card.text


async def test_a_channel_without_the_bot_ends_the_request_with_the_mend(joined):
    gate, slack = await joined()
    slack.fail("post", "refused")
    request = await gate.ask()
    assert (await gate.answered(request))["reason"] == "undelivered"
    assert "invite the bot" in str(await gate.events(request))


@pytest.mark.parametrize(("fault", "cards"), [("rate_limited", 1), ("server_error", 1), ("lost_reply", 2)])
async def test_a_passing_failure_is_retried_inside_the_rate_limit(joined, fault, cards):
    gate, slack = await joined()
    slack.fail("post", fault)
    await gate.ask()
    await slack.until(lambda: len(slack.messages) == cards)
    await slack.tap(slack.messages[0], FIRST, slack.messages[0].button("Approve"))
    await slack.until(lambda: all("Approved by first" in card.text for card in slack.messages))


async def test_a_card_links_to_a_file_that_is_not_yet_shared_and_keeps_the_link(joined):
    gate, slack = await joined(config=DIRECT)
    slack.workspace.scanning = True
    request, card = await asked(gate, slack, args={"command": LONG})
    assert (slack.files, card.files) == ([], [f"sayso-{request['id']}.txt"])
    await eventually(CardMessages(gate.services.database, "slack").awaiting_answer)
    services = gate.services
    await Redrawing(services.database, services.requests, services.outbox, "slack").refresh_open_cards("Still there?")
    await slack.until(lambda: "Still there?" in card.text)
    slack.workspace.share_files()
    assert card.files == [file.name for file in slack.files]


async def test_passing_errors_are_not_final_and_a_bad_block_is_pointed_at():
    async with StandInSlack() as slack, aiohttp.ClientSession() as session:
        settings = Settings(bot_token=BOT_TOKEN, app_token=APP_TOKEN, api_url=f"{slack.workspace.url}/api/")
        client = SlackApi(settings, session, Unpaced()).client
        slack.fail("update", "passing", times=3)
        for code in ("update_failed", "external_channel_migrating", "org_login_required"):
            with pytest.raises(TryAgain, match=code), translated_failures():
                await client.chat_update(channel=CHANNEL, ts="1.1", text="Approved")
        slack.fail("upload", "passing")
        with pytest.raises(TryAgain, match="file_update_failed"), translated_failures():
            await client.files_upload_v2(channel=CHANNEL, filename="a.txt", content="a")
        with pytest.raises(Undeliverable, match=r"invalid_blocks at /blocks/1$"), translated_failures():
            await client.chat_postMessage(channel=CHANNEL, text="a", blocks=[{"type": "divider"}, {"type": "private"}])
