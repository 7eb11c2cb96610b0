"""Performs steps one after another in the calling thread, for the transports that block."""

import time
from collections.abc import Callable, Coroutine

from sayso.steps import Await, HttpCall, Pause, Reply, Step, Steps, T


def perform(steps: Steps[T], send: Callable[[HttpCall], Reply]) -> T:
    """`send` makes one call, or raises `NoReply`."""
    try:
        step = next(steps)
        while True:
            try:
                result = _result_of(step, send)
            except BaseException as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as finished:
        value: T = finished.value
        return value


def _result_of(step: Step, send: Callable[[HttpCall], Reply]) -> Reply | None:
    if isinstance(step, Await):
        if isinstance(step.awaitable, Coroutine):
            step.awaitable.close()
        raise TypeError("A blocking call cannot use an async function. Guard an async function, or use AsyncGate.")
    if isinstance(step, Pause):
        time.sleep(step.seconds)
        return None
    return send(step)
