"""How any command ends when something is wrong: with the cause and its fix, and no traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import click

from sayso.errors import Refused, SaysoError, Unreachable
from sayso_bot.cli.terminal import Failure, say

INTERRUPTED = 130

HOW_TO_GET_A_KEY = (
    "To get a reviewer's key, run `sayso key rotate NAME` on the gate's machine (the first reviewer is `owner`), "
    "then `sayso reload`. "
    "Or use the inbox, which needs no key: `sayso link` signs you in."
)
NO_REVIEWER_KEY = f"Set SAYSO_KEY to a reviewer's key, or type one on a terminal. {HOW_TO_GET_A_KEY}"


@contextmanager
def plain_failures() -> Iterator[None]:
    try:
        yield
    except SaysoError as error:
        raise Failure(explained(error)) from None
    except BrokenPipeError:
        raise  # click ends quietly, as `sayso … | head` needs
    except OSError as error:
        place = f" {error.filename}" if error.filename else " a file or stream"
        raise Failure(f"Cannot use{place}: {error.strerror or error}.") from None
    except (KeyboardInterrupt, click.Abort) as stop:
        # At a prompt, click raises Abort both for Ctrl-C and for a "no".
        if isinstance(stop, click.Abort) and not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        say("Interrupted.")
        sys.exit(INTERRUPTED)


def explained(error: SaysoError) -> str:
    """The gate and the client speak to programs. This says what a person at a shell can do."""
    if isinstance(error, Refused) and error.http_status == HTTPStatus.UNAUTHORIZED:
        return "The gate does not know this key. Check SAYSO_KEY. A new key works after `sayso reload`."
    if isinstance(error, Refused) and "needs a reviewer's key" in str(error):
        return f"{error} {HOW_TO_GET_A_KEY}"
    if isinstance(error, Refused) and error.reason == "key_reused":
        return "This --key was used for another action. Use a new one."
    if isinstance(error, Unreachable) and "cannot be reached" in str(error):
        return f"{str(error).rstrip('.')}. Start it with `sayso serve`, or check SAYSO_URL."
    return str(error)
