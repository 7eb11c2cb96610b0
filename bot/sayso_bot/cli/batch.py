"""`sayso batch`: ask about a file of commands and calls on one card, and run each in its turn."""

import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO

import click

from sayso import Claim, Gate, InvalidRequest, Item, NotApproved, Outcome, Request, Result, SaysoError
from sayso.batch_items import Failed
from sayso.submission import MAX_BODY_BYTES, random_key
from sayso_bot.cli import call
from sayso_bot.cli.asking import NOT_APPROVED, STILL_PENDING, request_options
from sayso_bot.cli.batch_file import Entry, GateCall, read_entries
from sayso_bot.cli.child import Child, Interrupted, status_of_signal
from sayso_bot.cli.failures import explained
from sayso_bot.cli.run import arguments_for, execute, project_of, workspace_option
from sayso_bot.cli.terminal import say, waiting


@click.command()
@request_options
@workspace_option
@click.option("--keep-going", is_flag=True, help="Run each item as it is approved, whatever becomes of the others.")
@click.argument("file", type=click.File("rb"))
def batch(file: BinaryIO, key: str | None, no_wait: bool, keep_going: bool, **details: Any) -> None:
    """Ask about many commands on one card, and run them in turn.

    FILE, or - for standard input, has a command on each line, or {"tool": …, "args": {…}} for a call that the gate
    makes. The first that is refused or fails stops the rest. Exits as `sayso run` or `sayso call` would for that one.
    """
    key = random_key() if key is None and no_wait else key  # Without one, nobody could come back for the answer.
    texts = {name: details.pop(name) for name in ("summary", "workflow")}
    try:
        entries = read_entries(file.read(MAX_BODY_BYTES + 1))
    except InvalidRequest as error:
        raise click.BadParameter(str(error), param_hint="FILE") from None
    try:
        with _Session([*entries], details) as session:
            outcomes = Gate().batch(
                map(session.item, entries.values()),
                plan=not keep_going,
                key=key,
                timeout=0 if no_wait else None,
                on_pending=session.announce,
                on_outcome=session.tell,
                **texts,
            )
        status = _sum_up(outcomes, session.statuses, key)
    except SaysoError as error:
        say(f"Not run. {_by_line(explained(error), [*entries])}")
        status = NOT_APPROVED
    except Interrupted as interruption:
        say("Interrupted. No further item was started.")
        status = status_of_signal(interruption.number)
    sys.exit(status)


def _by_line(message: str, lines: Sequence[int]) -> str:
    """The gate counts items from zero, and knows nothing of the file's comments and blank lines."""
    return re.sub(r"^items\[(\d+)\]", lambda named: f"Line {lines[int(named[1])]}", message)


class _Exited(Failed):
    def __init__(self, status: int) -> None:
        super().__init__(f"exit status {status}")
        self.status = status


class _Session(ExitStack):
    """Runs the commands and says what happens. The stack holds the sign of a wait."""

    def __init__(self, lines: list[int], details: dict[str, Any]) -> None:
        super().__init__()
        self.statuses: dict[int, int] = {}  # by position
        self._lines = lines
        self._workspace = details.pop("workspace")
        self._details = details
        self._child = Child()

    def item(self, entry: Entry) -> Item:
        if isinstance(entry, GateCall):
            return Item(entry.tool, entry.args, **self._details | entry.texts)
        args = arguments_for(entry)

        def run(claim: Claim) -> None:
            self.close()
            edited = "" if claim.args == args else f" in {claim.args['cwd']}, as edited in review"
            say(f"Running {claim.args['command']}{edited}")
            if status := execute(self._child, claim):
                raise _Exited(status)

        return Item("execute", args, run, **self._details | project_of(args["cwd"], self._workspace))

    def announce(self, request: Request) -> None:
        reviewers = ", ".join(request.data.get("waiting_for") or ["a reviewer"])
        subject = request.data.get("batch") or request.id
        self.close()
        self.enter_context(
            waiting(f"Waiting for {reviewers}. Answer in the inbox, or with a key: sayso approve {subject}")
        )

    def tell(self, outcome: Outcome) -> None:
        self.close()
        self.statuses[outcome.position] = _explain(outcome, f"Line {self._lines[outcome.position]}")
        self._child.reset()


def _explain(outcome: Outcome, line: str) -> int:
    """Say what became of an item, unless it simply ran, and return its exit status."""
    match outcome.error, outcome.value:
        case None, Result() as result:
            call.print_result(result)
            if not (sys.stdout.isatty() or result.body.endswith("\n")):
                click.echo()
            return 0 if result.ok else call.FAILED
        case None, _:
            return 0
        case _Exited() as error, _:
            say(f"{line} failed, with {error}.")
            return error.status
        case NotApproved() as error, _ if error.status != "not_sent":
            say(f"{line} was not run. {explained(error)}")
            return 0 if outcome.ok else NOT_APPROVED
        case SaysoError() as error, _:
            say(f"{line} has no answer to show.")
            return call.explain(error, None)
    say(f"{line} failed: {outcome.error}")
    return call.FAILED


def _sum_up(outcomes: Sequence[Outcome], statuses: dict[int, int], key: str | None) -> int:
    unreached = [outcome for outcome in outcomes if outcome.position not in statuses]
    say(f"{sum(outcome.ok for outcome in outcomes)} of {len(outcomes)} succeeded.")
    failure = next((statuses[position] for position in sorted(statuses) if statuses[position]), 0)
    if not unreached:
        return failure
    error = unreached[0].error
    if key is not None and isinstance(error, NotApproved) and error.status == "pending":
        say(f"The rest is waiting. Run the same command with --key {shlex.quote(key)} to take it up.")
        return STILL_PENDING
    say(f"{len(unreached)} not started. {error}")
    return failure or NOT_APPROVED
