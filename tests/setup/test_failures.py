"""What `sayso init` says and leaves when it cannot finish, or when a gate is running."""

import socket

import pytest

from sayso_bot.demo.standins.slack.api import APP_TOKEN
from sayso_bot.demo.standins.telegram.updates import Webhook
from sayso_bot.server.settings import read_config
from tests.setup.support import files_in, sayso, slack_flags, telegram_flags


@pytest.fixture
def running_gate(sayso_home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (sayso_home / "url").write_text(f"http://127.0.0.1:{listener.getsockname()[1]}\n")
        yield


@pytest.mark.parametrize(
    ("chat", "flags", "cause"),
    [
        ("telegram", ("--telegram-token", "1:wrong-secret"), "rejected the bot's token"),
        ("telegram", ("--telegram-token", "a wrong-secret"), "copy the token alone"),
        ("telegram", ("--telegram-token", "env:NOT_SET"), "NOT_SET is empty or not set"),
        ("telegram", ("--timeout", "1"), "Nobody opened the link"),
        ("telegram", ("--reviewer", "@someone"), "finds nobody by name"),
        ("telegram", ("--reviewer", "1001", "--name", "two words"), "a name is up to 64"),
        ("telegram", ("--route", "night"), "There is no route night"),
        ("slack", ("--slack-bot-token", APP_TOKEN), "The bot token was refused"),
        ("slack", ("--slack-app-token", "xapp-wrong-secret"), "The app-level token was refused"),
        ("slack", ("--reviewer", "nobody@example.com"), "Nobody in the workspace has the address"),
        ("slack", (), "Give --reviewer"),
    ],
)
async def test_a_failure_names_its_cause_and_changes_no_file(telegram, slack, config_path, chat, flags, cause):
    config_path.write_text("# mine\n")
    (config_path.parent / "telegram.token").write_text("an earlier token")
    before = files_in(config_path.parent)
    result = await sayso("init", *(telegram_flags(telegram) if chat == "telegram" else slack_flags(slack)), *flags)
    assert result.exit_code == 1
    assert cause in result.output
    assert not any(secret in result.output for secret in ("wrong-secret", telegram.token, APP_TOKEN))
    assert files_in(config_path.parent) == before


async def test_pairing_leaves_another_programs_webhook_alone(telegram):
    telegram.updates.set_webhook(Webhook(f"{telegram.url}/elsewhere", ""))
    result = await sayso("init", *telegram_flags(telegram))
    assert "Another program takes this bot's messages" in result.output
    assert telegram.updates.webhook


async def test_an_undelivered_card_fails_the_command_and_keeps_the_configuration(telegram, config_path):
    telegram.block_bot("1001")
    result = await sayso("init", *telegram_flags(telegram), "--reviewer", "1001", "--name", "first")
    assert result.exit_code == 1
    assert "could not be delivered" in result.output
    assert read_config(config_path).reviewer_in_chat("telegram", "1001") == "first"


@pytest.mark.usefixtures("running_gate")
async def test_a_running_gate_keeps_its_updates_and_the_user_hears_what_it_needs(telegram):
    new_channel = await sayso("init", *telegram_flags(telegram), "--reviewer", "1001", "--no-test")
    assert "needs a restart" in new_channel.output

    new_reviewer = await sayso("init", "--reviewer", "1002")
    assert "needs a reload" in new_reviewer.output
    assert "No test card was sent" in new_reviewer.output

    pairing = await sayso("reviewer", "add", "third", "--telegram")
    assert "Stop it to pair" in pairing.output
    assert not telegram.updates.allowed  # which any poll would have set


async def test_a_handle_never_takes_over_an_existing_reviewer(slack, config_path):
    config_path.write_text('[reviewers.member1]\nkey = "a-key"\n')
    await sayso("init", *slack_flags(slack), "--reviewer", "member1@example.com", "--no-test")
    assert read_config(config_path).reviewer_in_chat("slack", slack.users[0]) == "member1-2"
