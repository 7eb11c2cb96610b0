"""The parallel tool calls of one turn of a model, on one card.

They are submitted as a batch whose items have the calls' own keys. Each call then asks as it would alone, and finds
its item. So a batch gives no permission, and one that the gate turns down only costs more cards.
"""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from sayso.adapters.tool_calls import key_of_call
from sayso.api import Api
from sayso.details import LiveDetails
from sayso.digest import canonical
from sayso.errors import SaysoError
from sayso.records import Details, Json, Request
from sayso.ruling import Ruling, rule_on
from sayso.steps import Pause, Steps
from sayso.submission import MAX_BATCH_ITEMS, MAX_BODY_BYTES, Submission, prepare, random_key

_ROOM_FOR_A_KEY = 100  # bytes
_TURNS_REMEMBERED = 1000
_TIME_BETWEEN_LOOKS = 0.02


class TurnCall(NamedTuple):
    tool: str
    args: Json
    key: str
    details: Details


def ask_together(api: Api, calls: Iterable[TurnCall], waiter: str) -> Steps[dict[str, Request]]:
    """The requests that now share cards, by their calls' keys. A single call is left to ask by itself."""
    calls = list(calls)
    prepared = {}
    for call in calls if len(calls) > 1 else ():
        with suppress(Exception):  # The call meets the same error when it asks by itself.
            details = yield from LiveDetails(call.details).evaluate_all(call.args)
            prepared[call.key] = prepare(call.tool, call.args, call.key, details, runner="requester")
    asked: dict[str, Request] = {}
    try:
        for keys in _in_batches(prepared):
            if len(keys) > 1:
                with suppress(SaysoError):
                    items = [(prepared[key], True) for key in keys]
                    batch = yield from api.submit_batch(items, key_of_call(*keys), waiter, math.inf)
                    asked.update(zip(keys, batch.requests, strict=True))
    except GeneratorExit:
        raise
    except BaseException:
        yield from api.leave(asked.values(), waiter)
        raise
    return asked


def _in_batches(prepared: Mapping[str, Submission]) -> Iterator[list[str]]:
    keys: list[str] = []
    size = 0
    for key, submission in prepared.items():
        needs = len(submission.body) + _ROOM_FOR_A_KEY
        if len(keys) == MAX_BATCH_ITEMS or size + needs > MAX_BODY_BYTES:
            yield keys
            keys, size = [], 0
        keys.append(key)
        size += needs
    yield keys


class Turn:
    """For a framework that runs each call as a task of its own. The first to come asks for all."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._waiter = random_key()
        self._first = threading.Lock()  # Taken once, and never released.
        self._is_open = False
        self._expected: dict[str | None, tuple[TurnCall, Request]] = {}

    def open(self, calls_by_id: Callable[[], Mapping[str | None, TurnCall]]) -> Steps[None]:
        if not self._first.acquire(blocking=False):
            while not self._is_open:  # The tasks may be threads or coroutines, and no one lock suits both.
                yield Pause(_TIME_BETWEEN_LOOKS)
            return
        try:
            calls = calls_by_id()
            asked = yield from ask_together(self._api, calls.values(), self._waiter)
            self._expected = {name: (call, asked[call.key]) for name, call in calls.items() if call.key in asked}
        finally:
            self._is_open = True

    def rule_on(self, call_id: str | None, call: TurnCall, timeout: float | None = None) -> Steps[Ruling]:
        key, details = call.key, call.details
        try:
            if expected := self._expected.pop(call_id, None):
                foreseen, request = expected
                if (foreseen.tool, canonical(foreseen.args)) == (call.tool, canonical(call.args)):
                    details = {**details, "waiter": self._waiter}
                else:  # A validator or another middleware has changed it, so the item is not the call that will run.
                    [request] = yield from self._api.leave([request], self._waiter)
                    if request.status == "withdrawn" and key == foreseen.key:
                        key = key_of_call(key, "changed")
            return (yield from rule_on(self._api, call.tool, call.args, key=key, timeout=timeout, **details))
        except (GeneratorExit, Exception):
            raise
        except BaseException:
            # The run is cancelled, so the tasks that have not started never will.
            unstarted, self._expected = self._expected, {}
            yield from self._api.leave([request for _, request in list(unstarted.values())], self._waiter)
            raise


class Turns:
    """The latest turns. To forget one is harmless: its calls find their requests by their keys."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._turns: dict[str, Turn] = {}
        self._lock = threading.Lock()

    def named(self, *parts: object) -> Turn:
        name = key_of_call(repr(parts))
        with self._lock:
            if len(self._turns) > _TURNS_REMEMBERED:
                del self._turns[next(iter(self._turns))]
            return self._turns.setdefault(name, Turn(self._api))
