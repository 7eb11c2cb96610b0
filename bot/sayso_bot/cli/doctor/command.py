"""`sayso doctor`: check an installation, and say how to fix it.

The checks are imported inside the command, so that `sayso --help` does not load them.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.home import home
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.operator import config_option
from sayso_bot.cli.terminal import json_option

if TYPE_CHECKING:
    from sayso_bot.cli.doctor.findings import Finding

_COLOURS = {"ok": "green", "unchecked": "cyan", "warning": "yellow", "failed": "red"}
_MARGIN = max(map(len, _COLOURS)) + 2


@click.command()
@config_option
@json_option
def doctor(config_path: Path | None, as_json: bool) -> None:
    """Check the set-up, and say how to fix it. Changes nothing, and exits 0 only if no check failed.

    Run it as the gate's user, with the gate's environment, to check the configuration, secret files, database, keys,
    deliveries, audit trail, chats, MCP servers and single sign-on. The gate need not be running. Run it as a coding
    agent's user, in the agent's project, to check the hook and what keeps the agent from the gate's files.

    Each finding is ok, unchecked, a warning or failed. --json prints {"ok": BOOL, "findings": [...]}, each finding with
    level, subject, message and mend. Neither form holds a token.

    It sends no message, but Telegram reviewers see the bot typing for a few seconds. If the gate is stopped, its
    embedded Postgres is started for the check.

    It cannot check Slack's signing secret or Request URL, or a Telegram topic. It sees whether the bot is in a Slack
    channel only if the app has channels:read (groups:read for a private one). It notices another program on the same
    bot, or a full disk under your own Postgres, only while a gate runs.
    """
    from sayso_bot.cli.doctor.examine import examine_account
    from sayso_bot.cli.doctor.findings import Level

    findings = examine_account(config_path, home())
    healthy = all(finding.level is not Level.FAILED for finding in findings)
    if as_json:
        click.echo(json.dumps({"ok": healthy, "findings": [finding.as_json() for finding in findings]}))
    else:
        _print(findings)
    sys.exit(0 if healthy else 1)


def _print(findings: list["Finding"]) -> None:
    for finding in findings:
        level = click.style(finding.level.ljust(_MARGIN), fg=_COLOURS[finding.level])
        click.echo(level + visible_line(f"{finding.subject}: {finding.message}"))
        if finding.fix:
            click.echo(f"{'':{_MARGIN}}To fix: {visible_line(finding.fix)}")
    counts = Counter(finding.level.value for finding in findings)
    names = {level: level for level in _COLOURS} | ({"warning": "warnings"} if counts["warning"] > 1 else {})
    click.echo("\n" + ", ".join(f"{counts[level]} {name}" for level, name in names.items() if counts[level]))
