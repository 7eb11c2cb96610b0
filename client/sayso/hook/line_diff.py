"""The runs of lines in which two texts differ, by Myers's algorithm. `difflib` can take minutes on repeated lines."""

from typing import NamedTuple

_MOST_STEPS = 100_000  # past this, all between the first and the last changed line counts as changed


class Run(NamedTuple):
    """`old[old_start:old_end]` becomes `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def changed_runs(old: list[str], new: list[str], *, one_of: int = 1) -> list[Run]:
    """This is `one_of` so many diffs in a request. They share the limit on steps, so many cost no more than one."""
    head = _equal_from(old, new, 0, 0)
    tail = _equal_from(old[head:][::-1], new[head:][::-1], 0, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    # Lines that only one side has cannot match. Without them, even many scattered changes take few steps.
    shared = set(old) & set(new)
    old_at, new_at = ([at for at, line in enumerate(side) if line in shared] for side in (old, new))
    matches = _matches([old[at] for at in old_at], [new[at] for at in new_at], _MOST_STEPS // one_of)
    runs, old_start, new_start = [], 0, 0
    for old_end, new_end in [*((old_at[x], new_at[y]) for x, y in matches), (len(old), len(new))]:
        if (old_start, new_start) != (old_end, new_end):
            runs.append(Run(head + old_start, head + old_end, head + new_start, head + new_end))
        old_start, new_start = old_end + 1, new_end + 1
    return runs


class _Path(NamedTuple):
    """A way through both texts. Its last stretch of equal lines starts at `x` in the old and `y` in the new."""

    x: int
    y: int
    length: int
    before: "_Path | None"


def _matches(old: list[str], new: list[str], most_steps: int) -> list[tuple[int, int]]:
    """The positions of a longest common subsequence, or none if that takes too many steps."""
    furthest: dict[int, _Path] = {}  # by diagonal, which is x - y
    steps, edits = 0, 0
    while steps < most_steps + len(old):
        for diagonal in range(-edits, edits + 1, 2):
            x, before = 0, None
            for neighbour, removed in ((diagonal + 1, 0), (diagonal - 1, 1)):
                if (path := furthest.get(neighbour)) and path.x + path.length + removed >= x:
                    x, before = path.x + path.length + removed, path
            y = x - diagonal
            path = furthest[diagonal] = _Path(x, y, _equal_from(old, new, x, y), before)
            if x + path.length >= len(old) and y + path.length >= len(new):
                return _positions(path)
            steps += 1 + path.length
        edits += 1
    return []


def _positions(path: _Path | None) -> list[tuple[int, int]]:
    positions: list[tuple[int, int]] = []
    while path:
        positions += ((path.x + step, path.y + step) for step in reversed(range(path.length)))
        path = path.before
    return positions[::-1]


def _equal_from(old: list[str], new: list[str], x: int, y: int) -> int:
    most = max(min(len(old) - x, len(new) - y), 0)
    return next((step for step in range(most) if old[x + step] != new[y + step]), most)
