"""The `OTEL_…` variables, which are often set for a whole machine or cluster, and not meant for the gate."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_otel_variables() -> Iterator[None]:
    """OpenTelemetry reads them as it is set up. One could make it fail, or send another's keys to our collector."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OTEL_")}
    try:
        yield
    finally:
        os.environ.update(hidden)
