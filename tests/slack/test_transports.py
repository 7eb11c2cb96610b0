"""Starting up, staying connected, and checking signatures."""

import logging

import pytest

from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.slack.api import APP_TOKEN, BOT_TOKEN
from sayso_bot.demo.standins.slack.delivery import NotAcknowledged, deliver_signed
from sayso_bot.server.settings import read_config
from sayso_gate.rules.config import ConfigError
from tests.slack.people import CONFIG, FIRST, asked


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ('[slack]\nbot_token = "xoxb-1"', "add app_token"),
        ('[slack]\nbot_token = "xoxb-1\\n2"\napp_token = "xapp-1"', "slack.bot_token"),
        ('[reviewers.first]\nslack = "@first"', "Copy member ID"),
    ],
)
def test_a_mistake_in_the_settings_names_its_mend(tmp_path, table, named):
    (tmp_path / "sayso.toml").write_text(table)
    with pytest.raises(ConfigError, match=named):
        read_config(tmp_path / "sayso.toml")


async def test_a_wrong_token_stops_the_gate_and_names_its_key(open_gate, caplog):
    async with StandInSlack() as slack:
        for key, right, wrong, fix in [
            ("bot_token", BOT_TOKEN, "xoxb-mistyped", "copy the token again"),
            ("app_token", APP_TOKEN, BOT_TOKEN, "app_token with xapp-"),
        ]:
            with pytest.raises(ConfigError, match=f"slack.{key}: .*{fix}") as error:
                await open_gate(CONFIG + slack.config("").replace(right, wrong))
            assert wrong not in str(error.value) + caplog.text


async def test_the_gate_starts_while_slack_is_down_and_catches_up(joined):
    gate, slack = await joined(down=True)
    assert (await gate.call(None, "GET", "/healthz")).status == 200
    slack.api.down = False
    request, card = await asked(gate, slack)
    await slack.tap(card, FIRST, card.button("Approve"))
    assert (await gate.get(request))["status"] == "approved"


async def test_both_sockets_take_taps_during_a_refresh(joined):
    gate, slack = await joined()
    request, card = await asked(gate, slack)
    await slack.until(lambda: slack.sockets.open)
    approve = card.button("Approve")
    await slack.sockets.announce_refresh()
    await slack.until(lambda: len(slack.sockets.open) == 2)
    for _ in slack.sockets.open:
        await slack.tap(card, FIRST, approve)
    await slack.until(lambda: len(slack.told(FIRST)) == 2)
    assert (await gate.get(request))["decided_by"] == ["first"]


async def test_a_dropped_socket_is_replaced(joined):
    gate, slack = await joined()
    request, card = await asked(gate, slack)
    [dropped] = await slack.until(lambda: slack.sockets.open)
    await slack.sockets.close()
    await slack.until(lambda: slack.sockets.open and dropped not in slack.sockets.open)
    await slack.tap(card, FIRST, card.button("Approve"))
    assert (await gate.get(request))["status"] == "approved"


async def test_a_post_without_a_fresh_true_signature_decides_nothing_and_is_logged_once(joined, caplog):
    gate, slack = await joined("http")
    request, card = await asked(gate, slack)
    payload = slack.tap_payload(card, FIRST, card.button("Approve"))
    for flaw in ({"secret": "another-secret"}, {"age": 400}, {"age": -400}):
        with pytest.raises(NotAcknowledged, match="401"):
            await deliver_signed(slack.events_url, payload, **flaw)
    for headers in ({}, {"X-Slack-Request-Timestamp": "soon", "X-Slack-Signature": "v0=0"}):
        assert (await gate.call(None, "POST", "/slack/events", data=b"{\xff", headers=headers)).status == 401
    assert (await gate.get(request))["status"] == "pending"
    assert caplog.text.count("check signing_secret") == 1

    await deliver_signed(slack.events_url, payload)
    assert (await gate.get(request))["status"] == "approved"


async def test_socket_mode_opens_no_http_route(joined):
    gate, _ = await joined()
    assert (await gate.call(None, "POST", "/slack/events", {})).status == 404


async def test_debug_logs_hold_no_token_or_argument(joined, caplog):
    caplog.set_level(logging.DEBUG)
    gate, slack = await joined()
    _, card = await asked(gate, slack, args={"service": "a-private-name"})
    approve = card.button("Approve")
    await slack.tap(card, FIRST, approve)
    await slack.until(lambda: slack.told(FIRST) and list(card.buttons) == ["Revoke"])
    assert [text for text in (BOT_TOKEN, APP_TOKEN, approve, "a-private-name") if text in caplog.text] == []
