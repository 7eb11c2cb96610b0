"""`sayso init` as a real process, through to an approved test card."""

import asyncio
import os
import pty
from contextlib import suppress
from urllib.parse import unquote

from sayso_bot.demo.drill.process import SAYSO_COMMAND
from sayso_bot.demo.standins.slack.api import APP_TOKEN, BOT_TOKEN
from sayso_bot.server.first_run import create_owner
from sayso_bot.server.settings import read_config
from tests.setup.support import PAIRING_LINK, Screen, approve_test_card
from tests.support.processes import running_sayso


async def test_only_the_right_code_in_private_pairs_and_that_person_becomes_the_owner(telegram, config_path):
    create_owner(config_path)
    stranger, person = telegram.users[:2]
    flags = "--telegram-token", "env:TOKEN", "--api-url", telegram.url
    async with running_sayso("init", *flags, env={"TOKEN": telegram.token}) as command:
        screen = Screen(command.process.stderr)
        code = (await screen.shows(PAIRING_LINK))[1]
        await telegram.write(stranger, stranger, "/start")
        await telegram.write(stranger, stranger, f"/start {code}x")
        await telegram.write(telegram.groups[0], stranger, f"/start {code}")
        await telegram.write(person, person, f"/start {code}")
        await telegram.write(stranger, stranger, f"/start {code}")
        card = await approve_test_card(telegram, person)
        ended = await command.finished()

    output = screen.text + ended.stderr + ended.stdout
    assert ended.returncode == 0, output
    assert f"The reviewer owner is User {person}, id {person}." in output
    assert "Approved by owner" in output
    assert not card.buttons
    assert {name: who.chat_ids for name, who in read_config(config_path).reviewers.items()} == {
        "owner": {"telegram": person}
    }
    assert telegram.token not in output + config_path.read_text()
    assert (config_path.parent / "telegram.token").stat().st_mode & 0o777 == 0o600
    assert not telegram.breaches


async def test_slack_is_set_up_from_prompts_that_hide_the_tokens(slack, config_path):
    keyboard, terminal = pty.openpty()
    process = await asyncio.create_subprocess_exec(
        *SAYSO_COMMAND,
        *("init", "--api-url", f"{slack.workspace.url}/api/"),
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,  # or a hidden prompt would use the terminal that runs the tests
    )
    stream = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    loop.add_reader(keyboard, lambda: stream.feed_data(os.read(keyboard, 2**16)))
    screen = Screen(stream)
    try:
        for prompt, answer in {
            "reach you": "Slack",
            r"xoxb-\S* \(hidden\)": f" {BOT_TOKEN} ",
            r"xapp-\S* \(hidden\)": APP_TOKEN,
            "yours first": "Member1@example.com, member2@example.com",
        }.items():
            await screen.shows(prompt)
            os.write(keyboard, f"{answer}\n".encode())
        await approve_test_card(slack, slack.users[0])
        await screen.shows("Next, start the gate")
        assert await process.wait() == 0
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        loop.remove_reader(keyboard)
        os.close(keyboard)
        os.close(terminal)

    manifest = unquote((await screen.shows(r"manifest_yaml=(\S+)"))[1])
    assert "Approved by member1" in screen.text
    assert "command: /sayso" in manifest
    assert all(token not in screen.text + config_path.read_text() for token in (BOT_TOKEN, APP_TOKEN))
    assert read_config(config_path).reviewer_in_chat("slack", slack.users[1]) == "member2"
    assert not any(card.buttons for card in slack.messages)
    assert not slack.breaches
