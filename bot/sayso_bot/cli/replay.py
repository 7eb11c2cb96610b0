"""`sayso policy replay`: what policy and learning would make of a recorded trace.

The gate is imported inside the functions, so that `sayso --help` does not load it.
"""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click
import msgspec

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.operator import config_file, config_option, load_policy
from sayso_bot.cli.progress import progress_beside_output
from sayso_bot.cli.terminal import Failure, say

if TYPE_CHECKING:
    from sayso_gate.rules.hindsight.past import PastCall
    from sayso_gate.rules.learning.replay import Outcome, Replay

_SHAPE = (
    'Each line must be one JSON object, such as {"tool": "execute", "args": {"command": "ls"}}, '
    "or a row of `sayso audit export --format jsonl`."
)


class _Who(msgspec.Struct):
    requester: str | None = None
    on_behalf_of: str | None = None


@click.command()
@click.argument("trace", type=click.File(encoding="utf-8-sig", errors="surrogateescape"))
@config_option
@click.option("--workspace", metavar="FOLDER", help="The folder in which the calls were made. It need not exist.")
@click.option(
    "--requester", metavar="NAME", help="Who asks, where a line does not say. The default is the first configured."
)
@click.option("--grants", is_flag=True, help="Also take the widest standing grant that each card offers.")
def replay(trace: TextIO, config_path: Path | None, workspace: str | None, requester: str | None, grants: bool) -> None:
    """Run a trace through policy and learning.

    TRACE has one {"tool", "args"} object a line, with an optional "target", "requester" and "on_behalf_of".
    It may also be the output of `sayso audit export`, whose requests are played as they were first sent.

    The replay starts from an empty memory, one reviewer approves all that is asked, and no time passes.
    Nothing is run or stored. Limits are not replayed, and what needs a check on the requester's disk asks.

    Each call gets a line of JSON with its verdict: allow (by policy), auto (learned or granted), ask, deny, or
    unknown if policy needs what the audit trail did not keep. A summary goes to standard error.
    """
    from sayso_gate.rules.learning.replay import Replay, Summary
    from sayso_gate.rules.policy.paths import usable_workspace

    config = load_policy(config_file(config_path))
    if requester is not None and requester not in config.requesters:
        raise Failure(f"The configuration has no [requesters.{requester}].")
    workspace = workspace and os.path.abspath(workspace)  # noqa: PTH100  (Path.resolve would follow links)
    if not workspace:
        say("Without --workspace, no path or command will be learned.")
    elif usable_workspace(workspace) is None:
        say(f"{workspace} cannot be a workspace, so no path or command will be learned. Name a project's folder.")
    if config.limits:
        say("Limits are not replayed, so the gate may ask or deny more. `sayso policy diff` tries them on history.")

    memory, summary = Replay(config, workspace, requester, grants=grants), Summary()
    with progress_beside_output("Replaying the trace"):
        for number, line in enumerate(trace, 1):
            if line.strip() and (outcome := _play(memory, line, f"{trace.name}, line {number}")):
                summary.add(outcome)
                click.echo(json.dumps({"line": number} | asdict(outcome)))
    for line in summary.lines():
        click.echo(visible_line(line), err=True)


def _play(memory: "Replay", line: str, place: str) -> "Outcome | None":
    """A call past the gate's limits is denied, as the gate would refuse it. A line that is no call ends the replay."""
    from sayso_gate.api.body import MAX_BODY_BYTES
    from sayso_gate.model.errors import Refusal
    from sayso_gate.model.json import parse_json
    from sayso_gate.rules.hindsight.past import Unknown
    from sayso_gate.rules.learning.replay import Outcome

    data = line.strip().encode(errors="surrogateescape")
    if len(data) > MAX_BODY_BYTES:
        return Outcome("deny", "It is larger than 4 MiB.")
    try:
        call = _read_call(parse_json(data), memory.requester)
    except Unknown as why:
        return Outcome("unknown", str(why))
    except msgspec.ValidationError as error:
        raise Failure(f"{place}: {error}. {_SHAPE}") from None
    except Refusal as refusal:
        if refusal.code in ("bad_json", "invalid"):
            raise Failure(f"{place}: {str(refusal).replace('The body', 'It')} {_SHAPE}") from None
        return Outcome("deny", str(refusal))
    return memory.play_past(call) if call else None


def _read_call(line: Any, requester: str) -> "PastCall | None":
    """None for an event of an audit export that starts no request."""
    from sayso_gate.api.body import as_model
    from sayso_gate.model.action import Action
    from sayso_gate.rules.hindsight.past import PastCall

    who = as_model(line, _Who)
    if {"kind", "at", "request_id"} <= line.keys():
        return PastCall.of(line) if line["kind"] == "created" and not line.get("is_question") else None
    action = as_model({name: line[name] for name in ("tool", "args", "target") if name in line}, Action)
    return PastCall((who.requester or "").strip() or requester, action, who.on_behalf_of)
