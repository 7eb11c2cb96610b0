"""`sayso call`: ask, wait, and have the gate make a tool's call."""

import os
import shlex
import sys
from typing import Any

import click

from sayso import Gate, NotApproved, NotSent, OutcomeUnknown, Result, ResultGone, SaysoError
from sayso.calling import warning_of_earlier_tries
from sayso.submission import random_key
from sayso_bot.cli.asking import NOT_APPROVED, STILL_PENDING, announcing, request_options
from sayso_bot.cli.child import Child, Interrupted, status_of_signal
from sayso_bot.cli.failures import explained
from sayso_bot.cli.pairs import split_pairs, typed
from sayso_bot.cli.terminal import say, show

FAILED = 1
NOT_SENT = os.EX_UNAVAILABLE
OUTCOME_UNKNOWN = os.EX_PROTOCOL


@click.command()
@click.argument("tool")
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@request_options
def call(tool: str, pairs: tuple[str, ...], key: str | None, no_wait: bool, **details: Any) -> None:
    """Have the gate call a tool once it has been approved, and print the answer.

    Each VALUE takes the type that the tool's params give it. Exits with 0 if the service answered with success, and
    with 1 if it answered otherwise; with 77 if the call was not approved; with 69 if it could not be sent; with 75 if
    it is still pending under --no-wait; or with 76 if its outcome is unknown, in which case do not repeat it.

    Without params, a VALUE is JSON if it reads as JSON, and otherwise text. The same --key again sends nothing, and
    prints the same answer for an hour. After that, the exit status still tells whether the call succeeded.
    """
    texts = split_pairs(pairs)
    key = random_key() if key is None and no_wait else key  # Without one, nobody could come back for the answer.
    try:
        Child()  # So that any stop signal withdraws the request.
        status = _call(tool.strip(), texts, key, no_wait, details)
    except SaysoError as error:
        status = explain(error, key)
    except Interrupted as interruption:
        say("Interrupted. If the call had been approved, it may have been made: check before you repeat it.")
        status = status_of_signal(interruption.number)
    sys.exit(status)


def _call(tool: str, texts: dict[str, str], key: str | None, no_wait: bool, details: dict[str, Any]) -> int:
    gate = Gate()
    with warning_of_earlier_tries(key):
        tools = gate.tools()
    args = typed(texts, next((each["params"] for each in tools if each["name"] == tool), None))
    with announcing() as announce:
        timeout, on_pending = (0, None) if no_wait else (None, announce)
        result = gate.call(tool, args, key=key, timeout=timeout, on_pending=on_pending, **details)
    if result.args is None:
        say(f"Request {result.request.id} was revised before it ran, so it may have run with other arguments.")
    elif edited := [name for name in result.args if result.args[name] != args.get(name)]:
        say(f"Edited in review. It ran with {shlex.join(f'{name}={result.args[name]}' for name in edited)}")
    print_result(result)
    return 0 if result.ok else FAILED


def print_result(result: Result) -> None:
    show(result.body)
    if result.cut:
        say("This is not the whole answer: it was too long, broke off, or could not be unpacked.")
    if not result.ok:
        say(f"The service answered with status {result.status}.")


def explain(error: SaysoError, key: str | None) -> int:
    """Say why there is no answer to print, and return the exit status."""
    match error:
        case OutcomeUnknown():
            say(str(error))
            return OUTCOME_UNKNOWN
        case ResultGone():
            say(str(error))
            return 0 if error.request.status == "succeeded" else FAILED
        case NotSent():
            say(str(error))
            return NOT_SENT
        case NotApproved(status="pending") if key is not None:
            say(f"{error} Run the same command with --key {shlex.quote(key)} to take it up.")
            return STILL_PENDING
    say(f"Not called. {explained(error)}")
    return NOT_APPROVED
