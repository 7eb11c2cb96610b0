"""Runs work on large values in another process, so that no request holds up the others.

A thread would not do: one regular expression over megabytes holds the interpreter's lock until it ends. A worker is
started by its first job, and ends when its pipe closes, however the gate has died.
"""

import asyncio
import atexit
import gc
import logging
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, TypeVar, TypeVarTuple, cast

import msgspec

from sayso_gate.model.action import Action
from sayso_gate.model.errors import Busy, Refusal
from sayso_gate.model.request import Contents
from sayso_gate.model.view import RequestView

SMALL_BYTES = 32 * 1024  # work on so little is done on the spot
MEDIUM_BYTES = 256 * 1024  # has a worker of its own, so that it does not queue behind megabytes
LONGEST_JOB_SECONDS = 120

_Args = TypeVarTuple("_Args")
_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


def size_of(*values: object) -> int:
    """In bytes. It takes a small fraction of the time of any other work on them."""
    try:
        return len(msgspec.msgpack.encode(values))
    except UnicodeEncodeError:  # a lone surrogate, typed in a chat; refusing it is the job of whoever reads it
        return len(ascii(values))


async def offload(size: int, function: Callable[[*_Args], _Result], *args: *_Args) -> _Result:
    """Call a pure function, in a worker unless `size` is small. It, its arguments and its result must pickle."""
    if size <= SMALL_BYTES:
        return function(*args)
    worker = _medium if size <= MEDIUM_BYTES else _large
    return cast(_Result, await worker.run(function, args))


class _Fault(Exception):
    """A job's unexpected failure: its type and place, without its text, which could quote an argument."""


class _JobPickler(pickle.Pickler):
    """Packs what holds a requester's JSON. Pickle would note each of a million lists, which takes far longer."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Action | Contents | RequestView):
            return _unpacked, (msgspec.msgpack.encode(value), type(value))
        return NotImplemented


def _unpacked(packed: bytes, kind: type[_Result]) -> _Result:
    return msgspec.msgpack.decode(packed, type=kind)


class _Worker:
    def __init__(self) -> None:
        # Jobs queue for this thread. It unpickles straight from the pipe, and so lets the event loop run at each read.
        self._thread = ThreadPoolExecutor(1, "worker")
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    async def run(self, function: Callable[..., object], args: tuple[object, ...]) -> object:
        job = self._thread.submit(self._exchange, function, args)
        try:
            result = await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            # Nobody wants the result, and the jobs behind it, or a gate that is stopping, would wait for it.
            if job.running() and (process := self._process):
                process.kill()
            raise
        if isinstance(result, _Fault):
            log.error("a worker's job failed with %s", result)
        if isinstance(result, _Fault | Refusal):
            raise result
        return result

    def _exchange(self, function: Callable[..., object], args: tuple[object, ...]) -> object:
        try:
            process = self._running()
            assert process.stdin
            assert process.stdout
            _send((function, args), process.stdin, _JobPickler)
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            log.warning("a worker did not finish its job (%s, exit code %s)", type(error).__name__, self._stop())
            return Busy("busy", "The gate ran out of time or memory on this large request. Repeat the call.")
        except Exception:
            self._stop()  # half a message is left in the pipe
            raise

    def _running(self) -> "subprocess.Popen[bytes]":
        if self._process is None or self._process.poll() is not None:
            self._stop()
            # Isolated from the current folder's modules, and from the terminal's Ctrl-C, which is for the gate.
            command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        return self._process

    def _stop(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(BrokenPipeError), process:
            process.kill()
        return process.wait()


_medium, _large = _Worker(), _Worker()


def serve() -> None:
    """The life of a worker."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing that a library prints gets among the answers
    threading.Thread(target=_exit_with_gate, daemon=True).start()
    gc.disable()  # it would walk a million values again and again as they arrive
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            _send(_result_of(*pickle.load(sys.stdin.buffer)), answers, pickle.Pickler)
            gc.collect(0)


def _result_of(function: Callable[..., object], args: tuple[Any, ...]) -> object:
    signal.alarm(LONGEST_JOB_SECONDS)  # unhandled, so it ends the process even inside a call to C
    try:
        return function(*args)
    except Refusal as refusal:
        return refusal
    except Exception as error:
        return _Fault(f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}")
    finally:
        signal.alarm(0)


def _send(value: object, pipe: IO[bytes], pickler: type[pickle.Pickler]) -> None:
    pickler(pipe, pickle.HIGHEST_PROTOCOL).dump(value)
    pipe.flush()


def _exit_with_gate() -> None:
    """Even in the middle of a job."""
    pipe = select.poll()
    pipe.register(sys.stdin, select.POLLHUP)
    pipe.poll()
    os._exit(0)
