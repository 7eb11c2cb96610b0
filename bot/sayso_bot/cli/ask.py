"""`sayso ask`: put a question to a person, and print the answer."""

import json
import shlex
import sys
from typing import Any

import click

from sayso import Answer, Gate, NotAnswered, SaysoError
from sayso.submission import random_key
from sayso_bot.cli.asking import NOT_APPROVED, STILL_PENDING, announcing, waiting_options
from sayso_bot.cli.child import Child, Interrupted, status_of_signal
from sayso_bot.cli.failures import explained
from sayso_bot.cli.terminal import json_option, say, show


@click.command()
@click.argument("text")
@click.option("--option", "options", multiple=True, metavar="WORDS", help="An answer to choose. Repeat it for each.")
@click.option("--multiple", is_flag=True, help="Let the person choose several options.")
@click.option("--free-text", is_flag=True, help="Let the person write an answer, although there are options.")
@waiting_options
@json_option
def ask(text: str, options: tuple[str, ...], key: str | None, no_wait: bool, as_json: bool, **details: Any) -> None:
    """Ask a person a question, and print the answer.

    Each choice is printed on a line of its own, followed by any text. Exits with 0 if it was answered; with 77 if it
    was not, or the gate cannot be reached; or with 75 if it is still pending under --no-wait.

    Without --option, the answer is text. --json prints id, choices, text and decided_by.
    """
    key = random_key() if key is None and no_wait else key  # Without one, nobody could come back for the answer.
    try:
        Child()  # So that any stop signal withdraws the question.
        with announcing("answer") as announce:
            timeout, on_pending = (0, None) if no_wait else (None, announce)
            answer = Gate().question(text, options or None, key=key, timeout=timeout, on_pending=on_pending, **details)
    except SaysoError as error:
        sys.exit(_explain(error, key))
    except Interrupted as interruption:
        say("Interrupted. There is no answer.")
        sys.exit(status_of_signal(interruption.number))
    _print(answer, as_json)


def _print(answer: Answer, as_json: bool) -> None:
    if as_json:
        fields = {"choices": answer.choices, "text": answer.text, "decided_by": answer.request.decided_by}
        click.echo(json.dumps({"id": answer.request.id} | fields))
    else:
        show(str(answer), end="\n")


def _explain(error: SaysoError, key: str | None) -> int:
    """Say why there is no answer, and return the exit status."""
    if key is not None and isinstance(error, NotAnswered) and error.status == "pending":
        say(f"{error} Run the same command with --key {shlex.quote(key)} to take it up.")
        return STILL_PENDING
    say(f"No answer. {explained(error)}")
    return NOT_APPROVED
