"""`sayso policy replay`: what policy and learning would make of a recorded trace.

The gate is imported inside the functions, so that `sayso --help` does not load it.
"""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.operator import config_file, config_option, load_policy
from sayso_bot.cli.terminal import Failure, say

if TYPE_CHECKING:
    from sayso_gate.rules.learning.replay import Outcome, Replay

_SHAPE = 'Each line must be one JSON object, such as {"tool": "execute", "args": {"command": "ls"}}.'


@click.command()
@click.argument("trace", type=click.File(encoding="utf-8-sig", errors="surrogateescape"))
@config_option
@click.option(
    "--workspace", metavar="FOLDER", required=True, help="The folder in which the calls were made. It need not exist."
)
@click.option("--requester", metavar="NAME", help="Who asks. The default is the first in the configuration.")
@click.option("--grants", is_flag=True, help="Also take the widest standing grant that each card offers.")
def replay(trace: TextIO, config_path: Path | None, workspace: str, requester: str | None, grants: bool) -> None:
    """Run a trace through policy and learning.

    It starts from an empty memory, and approves all that is asked.
    TRACE has one {"tool", "args"} object a line. Nothing in it is run, and nothing is stored.
    """
    from sayso_gate.rules.learning.replay import Replay, Summary
    from sayso_gate.rules.policy.paths import usable_workspace

    config = load_policy(config_file(config_path))
    if requester is not None and requester not in config.requesters:
        raise Failure(f"The configuration has no [requesters.{requester}].")
    workspace = os.path.abspath(workspace)  # noqa: PTH100  (Path.resolve would follow this machine's links)
    if usable_workspace(workspace) is None:
        say(f"{workspace} cannot be a workspace, so no path or command will be learned. Name a project's folder.")

    memory, summary = Replay(config, workspace, requester, grants=grants), Summary()
    for number, line in enumerate(trace, 1):
        if line.strip():
            outcome = _play(memory, line, f"{trace.name}, line {number}")
            summary.add(outcome)
            click.echo(json.dumps({"line": number} | asdict(outcome)))
    for line in summary.lines():
        click.echo(visible_line(line), err=True)


def _play(memory: "Replay", line: str, place: str) -> "Outcome":
    """A call past the gate's limits is denied, as the gate would refuse it. A line that is no call ends the replay."""
    from sayso_gate.api.body import MAX_BODY_BYTES, as_model
    from sayso_gate.model.action import Action
    from sayso_gate.model.errors import Refusal
    from sayso_gate.model.json import parse_json
    from sayso_gate.rules.learning.replay import Outcome

    data = line.strip().encode(errors="surrogateescape")
    if len(data) > MAX_BODY_BYTES:
        return Outcome("deny", "It is larger than 4 MiB.")
    try:
        call = parse_json(data)
        if isinstance(call, dict):
            call = {name: call[name] for name in ("tool", "args", "target") if name in call}
        action = as_model(call, Action)
    except Refusal as refusal:
        if refusal.code in ("bad_json", "invalid"):
            raise Failure(f"{place}: {str(refusal).replace('The body', 'It')} {_SHAPE}") from None
        return Outcome("deny", str(refusal))
    return memory.play(action)
