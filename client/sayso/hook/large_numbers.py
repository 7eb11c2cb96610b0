"""The gate takes no number that a double cannot hold exactly, so a long id travels as text, with all its digits."""

from contextlib import suppress
from typing import Any

_EXACT_BELOW = 2**53


def as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: as_text(item) for name, item in value.items()}
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return repr(value) if _is_large(value) else value


def as_numbers(edited: Any, original: Any) -> Any:
    """A reviewer's value, with numbers again wherever the host's own value had a large one."""
    if isinstance(edited, dict) and isinstance(original, dict):
        return {name: as_numbers(item, original.get(name)) for name, item in edited.items()}
    if isinstance(edited, list) and isinstance(original, list):
        return (
            [as_numbers(item, original[min(at, len(original) - 1)]) for at, item in enumerate(edited)]
            if original
            else edited
        )
    if isinstance(edited, str) and _is_large(original):
        with suppress(ValueError):
            return type(original)(edited)
    return edited


def _is_large(value: object) -> bool:
    return isinstance(value, int | float) and _EXACT_BELOW <= abs(value) < float("inf")
