"""Work on an immutable value need not be done twice."""

from collections.abc import Callable
from operator import is_
from typing import Any, Self, TypeVar, TypeVarTuple

_Given = TypeVarTuple("_Given")
_Result = TypeVar("_Result")


class Memo:
    """For a `Struct` with `dict=True`. What it keeps is never stored, copied or pickled, and goes with it."""

    __slots__ = ()

    def once(self, work: Callable[[Self, *_Given], _Result], *given: *_Given) -> _Result:
        """`work(self, *given)`, or its last result if that came from these very objects. Equal ones do not count.

        So no result outlives a reload, a change of people or a revision. `work` must be pure, and nobody may change
        what it returns.
        """
        results: dict[Any, Any] = self.__dict__
        kept: tuple[tuple[Any, ...], _Result] | None = results.get(work)
        if kept is None or not all(map(is_, kept[0], given)):
            kept = results[work] = given, work(self, *given)
        return kept[1]
