"""Ends the hook with exactly one answer: in time, whatever the gate does, and early if the host has left."""

import json
import os
import select
import signal
import sys
from collections.abc import Callable
from threading import Lock, Thread, get_ident
from time import monotonic, sleep
from typing import NoReturn

from sayso.hook.dialects import Output

_LOOK_EVERY = 0.1
_TIME_TO_WRITE = 0.05


class Watchdog:
    def __init__(self, deadline: float, late_answer: Callable[[], Output]) -> None:
        self._deadline = deadline - _TIME_TO_WRITE
        self._late_answer = late_answer
        self._parent = os.getppid()
        self._main_thread = get_ident()
        self._answering = Lock()
        self._is_interrupted = False
        self.is_called_off: Callable[[], bool] = lambda: False  # by a host that leaves the hook running

    def start(self) -> None:
        """From here on a signal, or the host's leaving, raises one KeyboardInterrupt, which withdraws the request."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._interrupt)
        Thread(target=self._watch, daemon=True).start()  # An alarm signal would not get past a name lookup that hangs.

    def finish(self, output: Output) -> NoReturn:
        """Print the answer and exit without unwinding, which leaves a waiting request open."""
        self._is_interrupted = True
        self._answering.acquire()
        status = 2
        try:
            if output:
                print(json.dumps(output), file=sys.stdout, flush=True)
            status = 0
        finally:
            os._exit(status)

    def _interrupt(self, *_: object) -> None:
        if not self._is_interrupted:
            self._is_interrupted = True
            raise KeyboardInterrupt

    def _watch(self) -> None:
        # A shell between the host and the hook can outlive the host. Then only the closed output tells.
        closed_output = select.poll()
        closed_output.register(1, select.POLLERR | select.POLLHUP)
        while (left := self._deadline - monotonic()) > 0:
            sleep(min(left, _LOOK_EVERY))
            if os.getppid() != self._parent or closed_output.poll(0) or self.is_called_off():
                signal.pthread_kill(self._main_thread, signal.SIGTERM)
        self.finish(self._late_answer())
