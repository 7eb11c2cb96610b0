"""`sayso run`: ask, wait, and run a command once if it is approved."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from sayso import Claim, Gate, NotApproved, SaysoError
from sayso.hook.workspace import checkout_around
from sayso.submission import random_key
from sayso_bot.cli.asking import NOT_APPROVED, STILL_PENDING, announcing, request_options
from sayso_bot.cli.child import Child, Interrupted, status_of_signal
from sayso_bot.cli.failures import explained
from sayso_bot.cli.plan import Plan
from sayso_bot.cli.terminal import say

CANNOT_START = 126
NOT_FOUND = 127

workspace_option = click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    metavar="FOLDER",
    help="The project that it works in. By default the enclosing git work tree, or else the current folder.",
)


@click.command(context_settings={"allow_interspersed_args": False})
@request_options
@click.option(
    "--plan",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Show this file to reviewers. If it changes before the command starts, they are asked again.",
)
@workspace_option
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...], key: str | None, no_wait: bool, plan: Path | None, **details: Any) -> None:
    """Run a command once it has been approved.

    Exits with the command's own status; with 77 if it was not approved or the gate cannot be reached; or with
    75 if it is still pending under --no-wait.

    It asks for the tool `execute`, with the arguments `command` and `cwd`. COMMAND runs without a shell; for a
    pipeline, use sh -c '...'. If a reviewer edits it, the new text is split into words by shell quoting rules, with no
    expansion.

    COMMAND inherits the environment, except SAYSO_KEY. It also gets SAYSO_RECEIPT, and each credential that the gate
    releases: cloud-token becomes CLOUD_TOKEN.

    Work that has been claimed under a --key never runs again; if it succeeded, the exit status is 0. Without --key,
    --no-wait makes one up and prints it. A signal withdraws a waiting request, unless another run shares its key.

    A --plan must be a regular file that fits in a 4 MiB request. One that is not UTF-8 text is bound by its SHA-256,
    and is not shown.
    """
    if no_wait and key is None:
        key = random_key()  # Without one, nobody could come back for the answer.
    if plan is not None:
        file = Plan(plan)
        details |= {"preconditions": file.preconditions, "attachments": file.attachments}
    try:
        status = _run_once_approved(Child(), command, key, no_wait, details)
    except Interrupted as interruption:
        say("Interrupted. Nothing was run.")
        status = status_of_signal(interruption.number)
    sys.exit(status)


def _run_once_approved(
    child: Child, command: tuple[str, ...], key: str | None, no_wait: bool, details: dict[str, Any]
) -> int:
    gate = Gate()
    try:
        args = arguments_for(command)
        claim = _ask(gate, args, key, no_wait, details | project_of(args["cwd"], details["workspace"]))
    except SaysoError as error:
        return _explain(error, key)
    if claim.args != args:
        say(f"Edited in review. Running {claim.args['command']} in {claim.args['cwd']}")
    status = execute(child, claim)
    try:
        gate.report(claim.request, status == 0, f"exit status {status}")
    except NotApproved as error:
        say(f"The command ran, but its outcome was not recorded. {error}")
    return status


def project_of(cwd: str, given: str | None) -> dict[str, Any]:
    around = None if given else checkout_around(cwd)
    workspace, repository = around or (given or cwd, None)
    return {"workspace": workspace, "repository": repository}


def arguments_for(command: tuple[str, ...]) -> dict[str, str]:
    try:
        return {"command": shlex.join(command), "cwd": str(Path.cwd())}
    except OSError as error:
        raise SaysoError(f"The current folder cannot be used: {error.strerror}.") from None


def _ask(gate: Gate, args: dict[str, str], key: str | None, no_wait: bool, details: dict[str, Any]) -> Claim:
    if no_wait:
        return gate.ask("execute", args, key=key, timeout=0, **details)
    with announcing() as announce:
        return gate.ask("execute", args, key=key, on_pending=announce, **details)


def _explain(error: SaysoError, key: str | None) -> int:
    """Say why nothing runs, and return the exit status."""
    status = error.status if isinstance(error, NotApproved) else None
    if key is not None and status == "pending":
        say(f"{error} Run the same command with --key {shlex.quote(key)} to take it up.")
        return STILL_PENDING
    say(f"Not run. {explained(error)}")
    return 0 if key is not None and status == "succeeded" else NOT_APPROVED


def execute(child: Child, claim: Claim) -> int:
    try:
        argv = shlex.split(claim.args["command"])
        if not argv:
            raise ValueError("it is empty")
        return child.run(argv, claim.args["cwd"], _environment(claim))
    except (OSError, ValueError) as error:
        say(f"The command could not be started: {error}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_START


def _environment(claim: Claim) -> dict[str, str]:
    # The command gets no key: one that could decide would let it approve its own next step.
    inherited = {name: value for name, value in os.environ.items() if name != "SAYSO_KEY"}
    credentials = {re.sub("[^A-Z0-9]", "_", name.upper()): value for name, value in claim.credentials.items()}
    return inherited | credentials | {"PWD": claim.args["cwd"], "SAYSO_RECEIPT": claim.receipt or ""}
