"""Shows on stderr what long work has come to. Short work shows nothing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import click

_QUIET_SECONDS = 2
_SECONDS_BETWEEN_LOG_LINES = 10
_ERASE_LINE = "\r\x1b[K"


@contextmanager
def progress_shown(stage: str = "Working") -> Iterator[Callable[[str], None]]:
    """Yields a function to tell a later stage. A terminal gets one line that changes, and a log a line now and then."""
    started, done = time.monotonic(), threading.Event()
    on_terminal = sys.stderr.isatty()

    def tell(text: str) -> None:
        nonlocal stage
        stage = text

    def show() -> None:
        pause = _QUIET_SECONDS if on_terminal else _SECONDS_BETWEEN_LOG_LINES
        while not done.wait(pause):
            line = f"sayso: {stage} ({time.monotonic() - started:.0f} s)"
            click.echo(_ERASE_LINE + line if on_terminal else line, err=True, nl=not on_terminal)
            pause = 1 if on_terminal else _SECONDS_BETWEEN_LOG_LINES
        if on_terminal:
            click.echo(_ERASE_LINE, err=True, nl=False)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield tell
    finally:
        done.set()
        thread.join()


def progress_beside_output(stage: str) -> AbstractContextManager[object]:
    """For work that prints as it goes. On a terminal, that output is the sign of progress."""
    return nullcontext() if sys.stdout.isatty() else progress_shown(stage)
