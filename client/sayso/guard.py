"""The `guard` decorator: ask, run the function with what was approved, and report how it ended."""

import copy
import inspect
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Collection, Iterator
from functools import partial, wraps
from typing import Any, ParamSpec, cast

from sayso.api import Api
from sayso.batch_items import GUARDED, Work
from sayso.current import holding
from sayso.details import LiveDetails
from sayso.errors import NotApproved
from sayso.records import Claim, Details, Json
from sayso.restoring import restore, restore_fraction
from sayso.showing import cannot_show, show
from sayso.steps import Steps, T

P = ParamSpec("P")
_CREDENTIALS = "credentials"


class GuardOptions(Details, total=False):
    tool: str
    omit: Collection[str]
    key: Callable[..., str]


def guarded(
    function: Callable[P, T],
    options: GuardOptions,
    api: Api,
    run_blocking: Callable[[Steps[Any]], Any],
    run_awaiting: Callable[[Steps[Any]], Awaitable[Any]],
) -> Callable[P, T]:
    guard = _Guard(function, options, api)

    @wraps(function)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
        claim, call = run_blocking(guard.admit(args, kwargs))
        try:
            with holding(claim):
                result: T = call()
        except BaseException as error:
            run_blocking(guard.report(claim, error))
            raise
        run_blocking(guard.report(claim, None))
        return result

    @wraps(function)
    async def awaiting(*args: P.args, **kwargs: P.kwargs) -> Any:
        claim, call = await run_awaiting(guard.admit(args, kwargs))
        try:
            with holding(claim):
                result = await call()
        except GeneratorExit:
            raise  # A coroutine that is being closed may not await.
        except BaseException as error:
            await run_awaiting(guard.report(claim, error))
            raise
        await run_awaiting(guard.report(claim, None))
        return result

    wrapper: Any = awaiting if inspect.iscoroutinefunction(function) else blocking
    if guard.wants_credentials:  # Frameworks build a tool's schema from these, and no model should be asked for it.
        wrapper.__signature__ = guard.signature
        wrapper.__annotations__ = {name: hint for name, hint in wrapper.__annotations__.items() if name != _CREDENTIALS}
    GUARDED[wrapper] = guard.as_work
    return cast(Callable[P, T], wrapper)


class _Guard:
    def __init__(self, function: Callable[..., Any], options: GuardOptions, api: Api) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("guard cannot wrap a generator, whose work happens after the call has returned")
        if unknown := options.keys() - GuardOptions.__optional_keys__:
            raise TypeError(f"guard has no option {min(unknown)!r}")
        self._api = api
        self._function = function
        declared = inspect.signature(function)
        visible = [each for each in declared.parameters.values() if not _asks_for_credentials(each)]
        self.wants_credentials = len(visible) < len(declared.parameters)
        self.signature = declared.replace(parameters=visible)
        self._details: dict[str, Any] = dict(options)
        self._tool: str = self._details.pop("tool", None) or function.__name__
        self._omit = set(self._details.pop("omit", ()))
        if unknown := self._omit - self.signature.parameters.keys():
            raise TypeError(f"omit must list parameters of {self._tool}, and {min(unknown)!r} is not one")
        self._omit.update(name for name in list(self.signature.parameters)[:1] if name in ("self", "cls"))

    def admit(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps[tuple[Claim, Callable[[], Any]]]:
        """Return the claim and the approved call, or raise `NotApproved`."""
        arguments = self._arguments(args, kwargs)
        claim = yield from self._api.obtain(
            self._tool, arguments.shown, LiveDetails(self._details, arguments.call_with)
        )
        return claim, self._approved(arguments, claim)

    def as_work(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Work:
        """The same call, as an item of a batch."""
        arguments = self._arguments(args, kwargs)
        live = LiveDetails(self._details, arguments.call_with)
        awaits = inspect.iscoroutinefunction(self._function)
        return Work(self._tool, arguments.shown, live, lambda claim: self._approved(arguments, claim)(), awaits)

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "_Arguments":
        if self.wants_credentials and _CREDENTIALS in kwargs:
            raise TypeError(f"{self._tool} gets its credentials from the gate, not from its caller")
        return _Arguments(self._function, self.signature.bind(*args, **kwargs), self._omit)

    def _approved(self, arguments: "_Arguments", claim: Claim) -> Callable[[], Any]:
        positional, keywords = arguments.call_with(claim.args)
        if self.wants_credentials:
            keywords[_CREDENTIALS] = claim.credentials
        return partial(self._function, *positional, **keywords)

    def report(self, claim: Claim, error: BaseException | None) -> Steps[object]:
        note = None if error is None else type(error).__name__  # An error's text may hold secrets.
        return self._api.conclude(claim.request, note)


def _asks_for_credentials(parameter: inspect.Parameter) -> bool:
    return parameter.name == _CREDENTIALS and parameter.kind is parameter.KEYWORD_ONLY


class _Arguments:
    """Copies of one call's arguments, so that nothing the caller does during the wait can change what runs."""

    def __init__(self, function: Callable[..., Any], bound: inspect.BoundArguments, omit: Collection[str]) -> None:
        self._function = function
        bound.apply_defaults()
        self._bound = bound
        self._copies: dict[str, Any] = {}
        self.shown: Json = {}
        for holder, name, _ in _places(bound.arguments, bound.signature, omit):
            self._take(name, holder[name])
        self._omit = omit

    def call_with(self, approved: Json) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Fresh positional and keyword arguments that equal the approved ones. Raises `NotApproved` if none can."""
        if approved.keys() != self.shown.keys():
            raise NotApproved("The approved action does not have the arguments of this call.")
        signature = self._bound.signature
        values = {
            name: dict(value) if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else value
            for name, value in self._bound.arguments.items()
        }
        for holder, name, parameter in _places(values, signature, self._omit):
            original, edited = copy.deepcopy(self._copies[name]), copy.deepcopy(approved[name])
            if type(original) is int and isinstance(edited, float) and not edited.is_integer():
                holder[name] = restore_fraction(edited, parameter, self._function, name)
            else:
                holder[name] = restore(original, edited, name)
        call = inspect.BoundArguments(signature, OrderedDict(values))
        return call.args, call.kwargs

    def _take(self, name: str, value: Any) -> None:
        if name in self.shown:
            raise cannot_show(name, "two arguments have that name")
        try:
            self._copies[name] = copy.deepcopy(value)
        except (TypeError, RecursionError, copy.Error):
            raise cannot_show(name, f"a {type(value).__qualname__} like this one cannot be copied") from None
        self.shown[name] = show(self._copies[name], name)


def _places(
    values: dict[str, Any], signature: inspect.Signature, omit: Collection[str]
) -> Iterator[tuple[Json, str, inspect.Parameter]]:
    """Each argument that is shown: the dictionary that holds it, its name there, and its parameter."""
    for name, parameter in signature.parameters.items():
        if name in omit:
            continue
        if parameter.kind is inspect.Parameter.VAR_KEYWORD:
            # Each stands under its own name, where policy and masking look for it.
            yield from ((values[name], keyword, parameter) for keyword in values[name])
        else:
            yield values, name, parameter
