"""A tool's title, and times as their reader writes them."""

from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.titles import filled_title

NOW = datetime(2027, 3, 4, 14, 30, tzinfo=UTC)


def test_a_title_is_filled_once_and_only_whole():
    title = "Refund {amount} on {order}"
    assert filled_title(title, {"amount": 5, "order": "A-17"}) == "Refund 5 on A-17"
    assert filled_title(title, {"amount": "{order}", "order": "A, a test"}) == 'Refund "{order}" on "A, a test"'
    assert filled_title(title, {"amount": 5}) is None


@pytest.mark.parametrize("title", ["", "Refund {amount", "{amount.real}", "{amount:>9}", "a\nb"])
def test_a_malformed_title_is_refused(title):
    with pytest.raises(ValidationError):
        Tool(title=title)


def test_each_reads_times_in_their_own_zone_and_a_shared_chat_names_the_gates():
    config = Config(timezone="europe/berlin", reviewers={"first": {"timezone": "Asia/Tokyo"}, "second": {}})
    assert [config.wall_clock(who, NOW).time(NOW) for who in ("first", "second", None)] == [
        "23:30",
        "15:30",
        "15:30 CET",
    ]
    tokyo = config.wall_clock("first", NOW)
    assert tokyo.time(NOW + timedelta(hours=1)) == "5 Mar 00:30"
    assert tokyo.time(NOW - timedelta(days=365)) == "4 Mar 2026 23:30"
    with pytest.raises(ValidationError, match="time zone"):
        Config(timezone="Berlin")
