"""Sayso beside a user's own `bot.py`, `storage/` and `migrations/`, with PYTHONPATH=.: neither notices the other."""

import asyncio
import json
import os

from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram
from tests.install.stranger import CheckFailed, expect, output_of, running

_FILES = {
    "bot.py": "from storage import orders\n\nprint(orders.COUNT, 'orders')\nraise SystemExit(__name__ != '__main__')\n",
    "storage/orders.py": "COUNT = 3\n",  # with no __init__.py, any installed `storage` would win over it
    "migrations/0001_shop.sql": "SELECT 1 / 0;\n",  # the gate could not start if it ran this
}

# Two must approve. The first taps in Slack, the second stays silent, and the third replies once it has escalated.
_CONFIG = """
listen = "127.0.0.1:0"

[reviewers]
first = {{ slack = "{slack.users[0]}" }}
second = {{ slack = "{slack.users[1]}" }}
third = {{ telegram = "{telegram.users[0]}" }}

[routes.default]
quorum = 2
stages = [
  {{ reviewers = ["first", "second"], notify = ["slack:{slack.groups[0]}"], timeout = "2s" }},
  {{ reviewers = ["third"] }},
]
"""


async def ask_through_chats(installation, folder):
    project, home = folder / "own-project", folder / "own-home"
    for name, text in _FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    home.mkdir(mode=0o700)
    programs = installation.gate / "bin"
    env = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "SAYSO_HOME": str(home), "PYTHONPATH": "."}
    shell = {"env": env, "cwd": project}

    async with StandInSlack("socket") as slack, StandInTelegram("polling") as telegram:
        # Neither transport needs the gate's address.
        config = _CONFIG.format(slack=slack, telegram=telegram) + slack.config("") + telegram.config("")
        (home / "sayso.toml").write_text(config)
        async with running("sayso", "serve", **shell) as gate:
            log = asyncio.create_task(gate.stderr.read())
            if not await gate.stdout.readline():
                raise CheckFailed(f"`sayso serve` did not start:\n{(await log).decode()}")
            said, _ = await asyncio.gather(
                output_of("sayso", "run", "--", "python", "bot.py", **shell), _answer(slack, telegram)
            )
            expect(said == "3 orders\n", f"The user's bot printed {said!r}")
            events = list(map(json.loads, (await output_of("sayso", "audit", "export", **shell)).splitlines()))

    kinds = [event["kind"] for event in events if event["request_id"]]
    answers = [(event["reviewer"], event["channel"]) for event in events if event["kind"] in ("voted", "approved")]
    expect("escalated" in kinds and kinds[-3:] == ["approved", "claimed", "succeeded"], f"The trail holds {kinds}")
    expect(answers == [("first", "slack"), ("third", "telegram")], f"The trail names {answers}")


async def _answer(slack, telegram):
    """A stage's reviewers can still answer after it has escalated, so a slow tap changes nothing."""
    card = await slack.card("python bot.py")
    await slack.answer_to_tap(card, slack.users[0], card.button("Approve"))
    await telegram.reply(await telegram.card("python bot.py"), telegram.users[0], "yes")
