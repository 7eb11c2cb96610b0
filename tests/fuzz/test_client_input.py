"""The file of `sayso batch`, and `traceparent`."""

import json
import shlex
from contextlib import suppress

from hypothesis import strategies as st

from sayso import InvalidRequest
from sayso.traceparent import fields_of, well_formed, written
from sayso_bot.cli.batch_file import GateCall, read_entries
from tests.fuzz.fragments import BATCH, SHELL, TRACEPARENT
from tests.support.fuzzing import fuzz, soup

words = soup(SHELL, 4).filter(lambda word: not set(word) & set("\0\r\n"))
commands = st.lists(words, max_size=3).map(lambda rest: ("echo", *rest))
calls = st.builds(GateCall, st.just("refund"), st.dictionaries(words, words | st.integers(), max_size=2), st.just({}))


def line_of(entry):
    return json.dumps({"tool": entry.tool, "args": entry.args}) if isinstance(entry, GateCall) else shlex.join(entry)


@fuzz(
    st.lists(commands | calls, min_size=1, max_size=3),
    st.sampled_from(["\n", "\r\n", " \r\n\t", "\n\n# it's a note\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    examples=30,
)
def test_a_batch_comes_back_as_written_however_it_was_saved(entries, line_end, encoding):
    content = "".join(line_of(entry) + line_end for entry in entries).encode(encoding)
    assert list(read_entries(content).values()) == entries


@fuzz(soup(BATCH).map(str.encode) | st.binary())
def test_any_file_is_refused_or_gives_entries_that_can_be_sent(content):
    with suppress(InvalidRequest):
        assert all(entry and "\0" not in line_of(entry) for entry in read_entries(content).values())


@fuzz(st.integers(1, 2**128 - 1), st.integers(1, 2**64 - 1), st.integers(0, 255), soup(TRACEPARENT, 3), examples=30)
def test_a_traceparent_comes_back_and_carries_nothing_else(trace_id, span_id, flags, more):
    clean = written(trace_id, span_id, flags)
    assert fields_of(well_formed(f" {clean.upper()}\r\n")) == (trace_id, span_id, flags)
    assert {well_formed(clean + more), well_formed(f"01{clean[2:]}-{more}")} <= {clean, None}
