"""A short pattern, repeated, shows a parser whose work grows faster than its input: it runs into the cap."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import pytest
from hypothesis import strategies as st

from sayso import InvalidRequest
from sayso.submission import MAX_BODY_BYTES
from sayso_bot.channels.cards.option_names import named_options
from sayso_bot.channels.telegram.replies import parse_reply
from sayso_bot.cli.batch_file import read_entries
from sayso_gate.rules.config.hours import check_hours
from sayso_gate.rules.dangers.places import Place
from sayso_gate.rules.dangers.shell import dangers_in_line
from sayso_gate.rules.dangers.sql import dangers_in_sql
from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.grants import read_line
from sayso_gate.rules.learning.shell.syntax import LONGEST_LINE
from sayso_gate.rules.masking.masker import Masker
from tests.fuzz import fragments
from tests.support.fuzzing import IS_LONG, capped, fuzz

USUAL_SIZE = 40_000  # characters; also the most that a Slack message holds
MASKER = Masker([])


class Parser(NamedTuple):
    read: Callable[[str], object]
    fragments: list[str]
    limit: int = MAX_BODY_BYTES
    refusal: tuple[type[Exception], ...] = ()


def learn(line):
    return read_line(line, workspace="/shop", cwd="/shop", prefixes=())


def mask(name):
    return lambda text: MASKER.action({"tool": "t", "args": {name: text}})


PARSERS = {
    "learning": Parser(learn, fragments.SHELL, LONGEST_LINE, (Unlearnable,)),
    "dangers": Parser(lambda line: dangers_in_line(line, Place("/shop", "/shop")), fragments.SHELL),
    "sql": Parser(dangers_in_sql, fragments.SQL),
    "masked command": Parser(mask("command"), fragments.SECRETS),
    "masked file": Parser(mask("content"), fragments.SECRETS),
    "masked remark": Parser(MASKER.remark, fragments.SECRETS),
    "reply": Parser(parse_reply, fragments.REPLIES, USUAL_SIZE),
    "options": Parser(lambda reply: named_options(reply, ["a", "1 b"]), fragments.REPLIES, USUAL_SIZE),
    "hours": Parser(check_hours, fragments.HOURS, USUAL_SIZE, (ValueError,)),
    "batch": Parser(lambda text: read_entries(text.encode()), fragments.BATCH, refusal=(InvalidRequest,)),
}


def read_repeated(parser, size, data):
    head, unit, tail = (
        "".join(data.draw(st.lists(st.sampled_from(parser.fragments), min_size=least, max_size=3), label=label))
        for label, least in [("head", 0), ("unit", 1), ("tail", 0)]
    )
    times = (min(size, parser.limit) - len((head + tail).encode())) // len(unit.encode())
    with suppress(*parser.refusal):
        parser.read(head + unit * times + tail)


@pytest.mark.parametrize("name", PARSERS)
@fuzz(st.data(), examples=3, seconds=2)
def test_a_repeated_pattern_stays_under_the_cap(name, data):
    read_repeated(PARSERS[name], USUAL_SIZE, data)


def test_a_batch_of_carriage_returns_or_of_one_huge_word_stays_under_the_cap():
    with capped(seconds=2):
        assert read_entries(b"\r" * 60_000 + b"a") == {60_001: ("a",)}
        with pytest.raises(InvalidRequest, match="a word of more than 128 KiB"):
            read_entries(b"a" * 200_000)


if IS_LONG:

    @pytest.mark.parametrize("name", [name for name, parser in PARSERS.items() if parser.limit > USUAL_SIZE])
    @fuzz(st.data(), examples=0.05, seconds=60)
    def test_a_pattern_repeated_up_to_the_limit_stays_under_the_cap(name, data):
        read_repeated(PARSERS[name], MAX_BODY_BYTES, data)
