"""Runs Hypothesis under a cap on processor time and memory, so that a blow-up fails its example and nothing hangs."""

import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

EFFORT = int(os.environ.get("FUZZ_EFFORT", "1"))  # multiplies the number of examples
IS_LONG = EFFORT > 1

_MOST_NEW_BYTES = 2**30
_PAGES_IN_USE = Path("/proc/self/statm")


class OverCap(Exception):
    """No parser declares it, so none takes it for bad input."""


def fuzz(*strategies, examples=50, seconds=3):
    """Like `given`, with each example capped. The quick form always draws the same examples."""

    def decorate(test):
        return settings(
            max_examples=max(1, round(examples * EFFORT)),
            derandomize=not IS_LONG,
            database=None,
            suppress_health_check=list(HealthCheck),
        )(given(*strategies)(capped(seconds)(test)))

    return decorate


@contextmanager
def capped(seconds):
    with _memory_cap(), _processor_cap(seconds):
        yield


@contextmanager
def _processor_cap(seconds):
    """Counts only this process's own work, so a busy machine changes nothing. It stops a regular expression too."""

    def stop(*_):
        raise OverCap(f"It took more than {seconds} s of processor time.")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@contextmanager
def _memory_cap():
    """Only Linux enforces one."""
    before = soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if _PAGES_IN_USE.exists() and soft == resource.RLIM_INFINITY:
        in_use = int(_PAGES_IN_USE.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + _MOST_NEW_BYTES, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def soup(fragments, most=12):
    """A parser's own fragments in any order, with now and then a character that it does not expect."""
    known = st.sampled_from(fragments)
    return st.lists(st.one_of(known, known.map(str.upper), st.characters(codec="utf-8")) | known, max_size=most).map(
        "".join
    )


@st.composite
def untidy(draw, text):
    """The same text in another letter case, with stray spaces, a byte-order mark or CRLF."""
    case = draw(st.sampled_from([str, str.upper, str.lower, str.title]))
    cased = case(text) if case(text).lower() == text.lower() else text  # "ß" would come back as "ss"
    gap = draw(st.sampled_from([" ", "  ", "\t", "\N{NO-BREAK SPACE}"]))
    before = draw(st.sampled_from(["", " ", "\ufeff", "\ufeff ", "\r\n", "\N{NO-BREAK SPACE}"]))
    return before + cased.replace(" ", gap) + draw(st.sampled_from(["", " ", "\n", " \r\n"]))
