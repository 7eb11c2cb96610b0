"""`Gate` and `AsyncGate`: the one `Api`, run by blocking or by awaiting."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, Unpack

from sayso.api import Api
from sayso.blocking import BlockingTransport
from sayso.link import Link
from sayso.ruling import rule_on
from sayso.steps import Steps, T

if TYPE_CHECKING:
    from sayso.awaiting import AwaitingTransport
    from sayso.guard import GuardOptions

P = ParamSpec("P")


class _Client:
    def __init__(self, url: str | None = None, key: str | None = None, *, reconnect_for: float = 60) -> None:
        """`url` and `key` default to SAYSO_URL and SAYSO_KEY, and then to those of the local gate.

        `reconnect_for` is how many seconds a single call keeps trying a gate that has gone away. A wait keeps
        trying until its own timeout, or until the request expires.
        """
        self._api = Api(Link(url, key, reconnect_for))
        self._blocking = BlockingTransport()

    def guard(self, **options: Unpack[GuardOptions]) -> Callable[[Callable[P, T]], Callable[P, T]]:
        """Decorate a function, plain or async, so that each call runs only once it has been approved.

        `options` are the `Details` of a request, and three more. `tool` defaults to the function's name. `omit` names
        parameters that are neither shown nor copied. `key` is a function of the call's arguments that names the work. A
        function among the options gets copies of the arguments, and may be async if the guarded function is.

        The arguments are shown as JSON, with defaults filled in. Paths, dates, decimals, UUIDs, addresses and numbers
        of 2^53 or more become text; dataclasses, named tuples and pydantic models become objects; pydantic's secrets
        become asterisks. A value that cannot be shown whole raises `InvalidRequest`.

        An edit comes back in the type of the value that it replaces, and is validated again. If the type refuses or
        alters it, the request is withdrawn and the call raises `NotApproved`. Bytes, timedeltas and secrets take no
        edit. What replaces a None, or fills an empty list, arrives as plain JSON. A whole amount that is edited to a
        fraction needs a parameter annotated `float` or `Decimal`, or not annotated; declare an `int` as an `integer` in
        the tool's `params`, so that the reviewer is told at once.

        Of an exception, only the name of its type is reported to the gate.
        """
        from sayso.guard import guarded  # Slow to import, and not every caller needs it.

        return lambda function: guarded(function, options, self._api, self._blocking.run, self._run_awaiting)

    def _run_awaiting(self, steps: Steps[T]) -> Coroutine[Any, Any, T]:
        return self._awaiting.run(steps)

    @cached_property
    def _awaiting(self) -> AwaitingTransport:
        from sayso.awaiting import AwaitingTransport  # aiohttp takes longer to import than all the rest together.

        return AwaitingTransport()


def _blocks(method: Callable[Concatenate[Api, P], Steps[T]]) -> Callable[Concatenate[_Client, P], T]:
    @wraps(method)
    def call(self: _Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._blocking.run(method(self._api, *args, **kwargs))

    return call


def _awaits(
    method: Callable[Concatenate[Api, P], Steps[T]],
) -> Callable[Concatenate[_Client, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: _Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._awaiting.run(method(self._api, *args, **kwargs))

    return call


class Gate(_Client):
    """A client whose calls block. Threads may share one."""

    ask = _blocks(Api.ask)
    batch = _blocks(Api.batch)
    call = _blocks(Api.call)
    execute = _blocks(Api.execute)
    tools = _blocks(Api.tools)
    question = _blocks(Api.question)
    rule_on = _blocks(rule_on)
    submit = _blocks(Api.submit)
    wait = _blocks(Api.wait)
    claim = _blocks(Api.claim)
    revise = _blocks(Api.revise)
    get = _blocks(Api.get)
    list = _blocks(Api.list)
    withdraw = _blocks(Api.withdraw)
    report = _blocks(Api.report)
    conclude = _blocks(Api.conclude)
    decide = _blocks(Api.decide)
    reveal = _blocks(Api.reveal)
    get_batch = _blocks(Api.get_batch)
    decide_batch = _blocks(Api.decide_batch)
    answer = _blocks(Api.answer)

    def close(self) -> None:
        self._blocking.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncGate(_Client):
    """A client whose calls are awaited, on asyncio."""

    ask = _awaits(Api.ask)
    batch = _awaits(Api.batch)
    call = _awaits(Api.call)
    execute = _awaits(Api.execute)
    tools = _awaits(Api.tools)
    question = _awaits(Api.question)
    rule_on = _awaits(rule_on)
    submit = _awaits(Api.submit)
    wait = _awaits(Api.wait)
    claim = _awaits(Api.claim)
    revise = _awaits(Api.revise)
    get = _awaits(Api.get)
    list = _awaits(Api.list)
    withdraw = _awaits(Api.withdraw)
    report = _awaits(Api.report)
    conclude = _awaits(Api.conclude)
    decide = _awaits(Api.decide)
    reveal = _awaits(Api.reveal)
    get_batch = _awaits(Api.get_batch)
    decide_batch = _awaits(Api.decide_batch)
    answer = _awaits(Api.answer)

    async def close(self) -> None:
        self._blocking.close()
        await self._awaiting.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
