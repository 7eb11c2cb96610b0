"""What goes into a batch, and what comes out of it."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from types import MethodType
from typing import Any, NamedTuple, Unpack
from weakref import WeakKeyDictionary

from sayso.details import LiveDetails
from sayso.errors import InvalidRequest, NotApproved, SaysoError
from sayso.records import Claim, Details, Json, Request, Result

Run = Callable[[Claim], Any]


class Item:
    """One action. `run` is called with its claim; without one, the gate makes the call."""

    def __init__(self, tool: str, args: Mapping[str, Any], run: Run | None = None, **details: Unpack[Details]) -> None:
        self.tool = tool
        self.args = dict(args)
        self.run = run
        self.details = details


class Failed(SaysoError):
    """Raised by an item's `run` to fail with a note that the gate may keep. Of other errors it gets only the kind."""


class Outcome(NamedTuple):
    """How one item ended: with what its function returned or its service answered, or with an error."""

    position: int
    request: Request
    value: Any = None
    error: Exception | None = None

    @property
    def ok(self) -> bool:
        """Whether it succeeded, now or in an earlier run with the same key."""
        if self.error is not None:
            return self.request.status == "succeeded"
        return self.value.ok if isinstance(self.value, Result) else True

    @staticmethod
    def refused(position: int, request: Request, error: Exception | None = None) -> "Outcome":
        error = error or NotApproved.of(request)
        latest = getattr(error, "request", None) if isinstance(error, SaysoError) else None
        return Outcome(position, latest or request, error=error)


class Work(NamedTuple):
    """An item or a guarded call, as the batch handles both."""

    tool: str
    args: Json
    live: LiveDetails
    run: Run | None
    awaits: bool


# By identity, since an attribute would be copied to any decorator around the guard, which a batch would then skip.
GUARDED: WeakKeyDictionary[Any, Callable[[tuple[Any, ...], Json], Work]] = WeakKeyDictionary()


def work_of(item: "Item | partial[Any]") -> Work:
    from inspect import iscoroutinefunction  # Slow to import, and only a batch needs it.

    if isinstance(item, Item):
        return Work(item.tool, deepcopy(item.args), LiveDetails(item.details), item.run, iscoroutinefunction(item.run))
    if isinstance(item, partial):
        function: Any = item.func
        args = item.args
        if isinstance(function, MethodType):
            args, function = (function.__self__, *args), function.__func__
        if function in GUARDED:
            return GUARDED[function](args, item.keywords)
    raise InvalidRequest(
        "An item must be an `Item`, or a `partial` of a function whose outermost decorator is `guard`."
    )
