"""Lengths of time, in words."""

from datetime import timedelta

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def span_in_words(span: timedelta) -> str:
    """Exact, in the largest unit that divides it, and fit to follow "the last": "hour", "24 hours", "7 days"."""
    seconds = span.total_seconds()
    if seconds == 86400:
        return "24 hours"  # "the last day" could be taken for yesterday
    unit, size = next((pair for pair in _UNITS if seconds % pair[1] == 0), ("second", 1))
    return unit if seconds == size else f"{seconds / size:.15g} {unit}s"
