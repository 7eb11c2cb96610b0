"""How Python values appear on a card."""

import enum
import threading
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso import InvalidRequest
from sayso.digest import action_digest, canonical
from sayso.showing import show


class Speed(enum.StrEnum):
    FAST = "fast"


class Mode(enum.IntEnum):
    DELETE = 1


@dataclass
class Line:
    price: Decimal
    note: str = field(default="kept", repr=False)


class Point(NamedTuple):
    x: int
    y: int


class Order(pydantic.BaseModel):
    placed: date
    site: pydantic.HttpUrl
    password: pydantic.SecretStr
    force: bool = pydantic.Field(default=True, exclude=True)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (Path("/srv/a b"), "/srv/a b"),
        (datetime(2027, 1, 2, 3, 4, tzinfo=UTC), "2027-01-02T03:04:00+00:00"),
        (timedelta(hours=2), "2:00:00"),
        (Decimal("19.90"), "19.90"),
        (Decimal("1E+3"), "1000"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Speed.FAST, "fast"),
        (Mode.DELETE, "DELETE"),
        (2**53 - 1, 9007199254740991),
        (2**53, "9007199254740992"),
        (-(2**63), "-9223372036854775808"),
        (1e20, "1e+20"),
        (float("nan"), "nan"),
        (b"a\x00\xff", r"b'a\x00\xff'"),
        ({"b", "c", "a"}, ["a", "b", "c"]),
        ((1, (2,)), [1, [2]]),
        ({1: "a", date(2027, 1, 2): None}, {"1": "a", "2027-01-02": None}),
        (Point(1, 2), {"x": 1, "y": 2}),
        ([Line(Decimal(5))], [{"price": "5", "note": "kept"}]),
        (
            Order(placed="2027-01-02", site="https://example.com/", password="hunter2"),
            {"placed": "2027-01-02", "site": "https://example.com/", "password": "**********", "force": True},
        ),
    ],
)
def test_ordinary_values_are_shown_whole(value, shown):
    assert show(value, "argument") == shown


def holding_itself():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"a": [threading.Lock()]}, "holds a lock"),
        (iter([1]), "holds a list_iterator"),
        ({1: "a", "1": "b"}, "two of its keys"),
        (holding_itself(), "contains itself"),
    ],
)
def test_what_cannot_be_shown_whole_is_refused_by_name(value, cause):
    with pytest.raises(InvalidRequest, match=f"'payload'.*{cause}"):
        show(value, "payload")


scalars = st.none() | st.integers() | st.floats() | st.decimals() | st.text() | st.binary() | st.dates() | st.uuids()


@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10))
def test_whatever_is_shown_has_a_canonical_form_and_shows_as_itself(value):
    shown = show(value, "argument")
    assert canonical(show(shown, "argument")) == canonical(shown)


def test_the_digest_is_sha256_over_the_canonical_form():
    # printf '%s' '{"args":{"a":1,"é":"x"},"tool":"t"}' | sha256sum
    assert action_digest({"tool": "t", "args": {"é": "x", "a": 1.0}}) == (
        "sha256:04d350e437877f85e7a767ad108a5c3fc2fe99859ce73c019708a9770c74c008"
    )
