"""The `sayso-hook` command, which a coding agent (the host) starts anew for each event.

The gate holds the truth about a request, and the hook only carries its answer to the host. Hosts run the tool when a
hook crashes or takes too long. So the hook always answers once and in time (see `watchdog`), and every failure here
ends in a denial, in the form that this event's host understands.

Every tool call waits for this module to load, so it imports all else only when that is needed.
"""

import json
import os
import sys
from time import monotonic
from typing import Any, NoReturn

from sayso.hook.dialects import HOSTS, AboutQuestions, Dialect, Output
from sayso.hook.options import LONGEST_WAIT, Options, read_options
from sayso.hook.watchdog import Watchdog

USAGE = f"Usage: sayso-hook {'|'.join(HOSTS)} [--options FILE | --wait SECONDS]"
_HELP = f"""{USAGE}

  Put a coding agent's tool call to the gate. The agent runs this itself, with
  one event on standard input.

Options:
  --options FILE  The options that `install` saved.
  --wait SECONDS  How long the call waits for a reviewer.
  -h, --help      Show this message and exit.

Commands:
  install    Add the hook to a coding agent's settings, and test it.
  uninstall  Take the hook out of a coding agent's settings."""

_LONGEST_INPUT = 16 * 1024 * 1024
_LEAST_TIME = 2.0  # A hook that will not wait for people still needs a moment for the gate.
_TIME_TO_CLAIM = 1.0
_TELL_THE_USER = "Tell the user; do not work around the gate."
_OUT_OF_TIME = (
    "This call was not run. The approval gate gave no answer in time. "
    "Repeat exactly the same call later; do not work around the gate."
)


def main() -> NoReturn:
    started = monotonic()
    name, *arguments = sys.argv[1:] or [""]
    if name in ("-h", "--help"):
        print(_HELP)
        sys.exit(0)
    if name in ("install", "uninstall"):
        from sayso.hook.install import command

        sys.exit(command.main(name, arguments, "sayso-hook"))
    if name not in HOSTS:
        print(f"This call was not run: {name!r} is not a coding agent that sayso-hook knows. {USAGE}", file=sys.stderr)
        sys.exit(2)  # With text on stderr, the one denial that all hosts share.
    host = HOSTS[name]
    dialect = next(iter(host.dialects.values()))  # until the event names its own
    options = _options_in(arguments, host.default_wait)
    wait = 0 if options is None else LONGEST_WAIT if options.wait is None else options.wait
    watchdog = Watchdog(started + max(wait, _LEAST_TIME), lambda: dialect.deny(_OUT_OF_TIME))
    try:
        watchdog.start()
        event = _read_event()
        if event.get("hook_event_name") not in host.dialects:
            raise ValueError(f"hook_event_name must be {' or '.join(host.dialects)}")
        dialect = host.dialects[event["hook_event_name"]]
        if host.is_question(event):
            dialect = AboutQuestions(dialect)
        if options is None:
            raise ValueError(f"its arguments are wrong. {USAGE}")
        if (name, dialect.moment) == ("claude-code", "prompt"):
            from sayso.hook.transcript import DeskRefusal

            watchdog.is_called_off = DeskRefusal(event).has_come
        wait_until = started + wait - min(_TIME_TO_CLAIM, wait / 4)
        watchdog.finish(_answer(name, dialect, event, options, wait_until))
    except KeyboardInterrupt:
        watchdog.finish(dialect.deny("This call was not run. The wait for its approval was interrupted."))
    except BaseException as error:
        cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        watchdog.finish(dialect.deny(f"This call was not run. sayso-hook failed: {cause}. {_TELL_THE_USER}"))


def _answer(host: str, dialect: Dialect, event: dict[str, Any], options: Options, wait_until: float) -> Output:
    """Imports only now, so that a broken installation is a denial too."""
    if isinstance(dialect, AboutQuestions):
        from sayso.hook import questions

        return questions.handle(host, dialect, event, wait_until, every_call=options.every_call)
    if dialect.moment in ("before", "prompt"):
        from sayso.hook.asking import Asking

        return Asking(host, dialect, event, wait_until).answer(every_call=options.every_call)
    from sayso.hook import outcomes

    if dialect.moment == "after":
        return dialect.allow(None, outcomes.after_call(host, event))
    outcomes.after_turn(host, event)
    return {}


def _options_in(arguments: list[str], default_wait: float) -> Options | None:
    """None for bad arguments. They are reported once the event has said in which form."""
    if not arguments:
        return Options(every_call=True, wait=default_wait)
    try:
        option, value = arguments[0].split("=", 1) if len(arguments) == 1 else arguments
        if option == "--options":
            return read_options(value)
        return (
            Options(every_call=True, wait=float(value))
            if option == "--wait" and 0 <= float(value) < float("inf")
            else None
        )
    except ValueError:
        return None


def _read_event() -> dict[str, Any]:
    with os.fdopen(0, "rb", closefd=False) as stdin:
        text = stdin.read(_LONGEST_INPUT + 1)
    if len(text) > _LONGEST_INPUT:
        raise ValueError("its input is longer than 16 MiB")
    try:
        event = json.loads(text)
    except ValueError as error:
        raise ValueError(f"its input is not JSON ({error})") from None
    if not isinstance(event, dict):
        raise ValueError("its input is not a JSON object")
    return event
