"""What the commands that ask share: their options, their exit statuses, and how they show a wait."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click

from sayso import Request
from sayso_bot.cli.terminal import waiting

STILL_PENDING = os.EX_TEMPFAIL
NOT_APPROVED = os.EX_NOPERM

_WAITING_OPTIONS = (
    click.option("--key", help="Names this piece of work. A later run with the same key takes up the same request."),
    click.option("--no-wait", is_flag=True, help="Exit with 75 if the request is still pending."),
    click.option(
        "--expires-in",
        type=click.IntRange(min=1),
        metavar="SECONDS",
        help="Let the request expire after this long, if that is sooner than its route says.",
    ),
    click.option("--workflow", metavar="NAME", help="The run or session that it belongs to."),
)
_ACTION_OPTIONS = (
    click.option("--target", help="What it acts on, such as a host or an environment."),
    click.option("--summary", help="What it is for."),
    click.option("--evidence", help="Why it is needed."),
    click.option("--impact", help="What it will change."),
    click.option("--on-behalf-of", metavar="NAME", help="The person for whom it runs."),
)


def request_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_ACTION_OPTIONS):
        command = option(command)
    return waiting_options(command)


def waiting_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_WAITING_OPTIONS):
        command = option(command)
    return command


@contextmanager
def announcing(verb: str = "approve") -> Iterator[Callable[[Request], None]]:
    """An `on_pending` that says who is being waited for."""
    with ExitStack() as indicator:

        def announce(request: Request) -> None:
            reviewers = ", ".join(request.data.get("waiting_for") or ["a reviewer"])
            message = f"Waiting for {reviewers}. Answer in the inbox, or with a key: sayso {verb} {request.id}"
            if request.revision > 1:
                message = f"The request has changed, and is at revision {request.revision}. {message}"
            indicator.close()
            indicator.enter_context(waiting(message))

        yield announce
