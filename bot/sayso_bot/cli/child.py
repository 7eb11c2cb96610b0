"""The approved command's process, and what signals mean before and after it starts."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FrameType

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


class Interrupted(BaseException):
    """A signal asked to stop before anything had started."""

    def __init__(self, number: int) -> None:
        self.number = number


def status_of_signal(number: int) -> int:
    """The exit status by which shells say that a signal ended a command."""
    return 128 + number


class Child:
    """Takes over the stop signals. Until `run`, they raise `Interrupted`; from then on they go to the command."""

    def __init__(self) -> None:
        self._is_starting = False
        self._process: subprocess.Popen[bytes] | None = None
        self._missed: list[int] = []
        self._stopped_by: int | None = None
        for number in (signal.SIGTERM, *_FROM_KEYBOARD):
            signal.signal(number, self._on_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(signal.SIGHUP, self._on_signal)

    def run(self, argv: Sequence[str], cwd: str, environment: Mapping[str, str]) -> int:
        """Return the command's exit status. Raises OSError if it cannot be started."""
        self._is_starting = True
        # Descriptors that the caller passed on purpose, as in `<(…)`, stay open. Python's own are never inherited.
        self._process = subprocess.Popen(argv, cwd=cwd, env=environment, close_fds=False)
        for number in self._missed:
            self._process.send_signal(number)
        status = self._process.wait()
        return status if status >= 0 else status_of_signal(-status)

    def reset(self) -> None:
        """Get ready for another command. Raises `Interrupted` if a signal came during the last one."""
        self._is_starting, self._process = False, None
        if self._stopped_by:
            raise Interrupted(self._stopped_by)

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        if not self._is_starting:
            raise Interrupted(number)
        self._stopped_by = number
        if self._process is None:
            self._missed.append(number)
        elif not (number in _FROM_KEYBOARD and _is_in_foreground()):
            # A terminal signals the command itself, and many programs take a second Ctrl-C as "skip the clean-up".
            self._process.send_signal(number)


def _is_in_foreground() -> bool:
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
