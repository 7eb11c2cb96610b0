"""The parts of a request that can change during the wait, and so are worked out again before a claim."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from sayso.records import Json
from sayso.steps import Await, Steps

BINDING = ("target", "preconditions")
"""Part of the action: a change voids the approval."""
EXPLAINING = ("summary", "evidence", "impact", "attachments")

Bind = Callable[[Json], tuple[tuple[Any, ...], Mapping[str, Any]]]
"""Turns an action's `args` into the positional and keyword arguments of a call, or raises."""


def as_keywords(args: Json) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    from copy import deepcopy  # The hook seldom needs it.

    return (), deepcopy(args)  # So that no function can change the action.


class LiveDetails:
    """Details of a request, each of them a value or a function of the call's arguments."""

    def __init__(self, details: Mapping[str, Any], bind: Bind = as_keywords) -> None:
        self.details = details
        self._bind = bind

    @property
    def can_drift(self) -> bool:
        """Whether a function gives part of the action, which must then be called again just before the claim."""
        return any(callable(self.details.get(name)) for name in BINDING)

    def evaluate(self, args: Json, names: Collection[str]) -> Steps[Json]:
        """Those of `names` that were given, in that order, as they stand for these arguments."""
        # A caller's own `bind` also checks that the arguments fit, so it runs even if no function needs them.
        is_needed = self._bind is not as_keywords or any(map(callable, self.details.values()))
        positional, keywords = self._bind(args) if is_needed else ((), {})
        values = {}
        for name in names:
            if (value := self.details.get(name)) is None:
                continue
            if callable(value):
                value = value(*positional, **keywords)
            values[name] = (yield Await(value)) if isinstance(value, Awaitable) else value
        return values

    def evaluate_all(self, args: Json) -> Steps[Json]:
        """Every detail. The binding ones come first, so that the evidence is never older than they are."""
        return self.evaluate(args, dict.fromkeys([*BINDING, *self.details]))
