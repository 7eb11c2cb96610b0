"""W3C's `traceparent`, which names the span that a call belongs to."""

import os
import re
import sys

TRACEPARENT = "traceparent"

# Ids of only zeros are invalid. A later version may add fields.
_FORM = r"(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-.*)?"


def written(trace_id: int, span_id: int, flags: int) -> str:
    return f"00-{trace_id:032x}-{span_id:016x}-{flags:02x}"


def fields_of(traceparent: str) -> tuple[int, int, int]:
    """The trace's id, the span's id and the flags of one that is well formed."""
    trace_id, span_id, flags = (int(field, 16) for field in traceparent.split("-")[1:4])
    return trace_id, span_id, flags


def well_formed(text: object) -> str | None:
    """It in the form of version 00, or None if it is no traceparent."""
    found = re.fullmatch(_FORM, text.strip().lower()) if isinstance(text, str) else None
    if not found or (found[1] == "00" and found[5]):
        return None
    return written(*fields_of(found[0]))


def trace_headers(traceparent: str | None) -> dict[str, str]:
    return {TRACEPARENT: traceparent} if traceparent else {}


def current_traceparent() -> str | None:
    """That of the program's current span, or else the one that the process was started with.

    A program that has not imported OpenTelemetry has no span, so it is never imported here.
    """
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if current_span and (span := current_span().get_span_context()).is_valid:
        return written(span.trace_id, span.span_id, span.trace_flags)
    return well_formed(os.environ.get("TRACEPARENT"))
