"""Reading a stage's working hours, and telling the time by them."""

from datetime import datetime, timedelta

import pytest

from sayso_gate.rules.config.hours import check_hours, parse_hours

OFFICE = "Mon-Fri 09:00-18:00 Europe/Berlin"
at = datetime.fromisoformat


@pytest.mark.parametrize(
    ("hours", "inside", "outside"),
    [
        (OFFICE, "2027-03-26T08:00Z", "2027-03-26T07:59:59Z"),
        (OFFICE, "2027-03-29T07:00Z", "2027-03-29T16:00Z"),  # the Monday after the clocks went forward
        (OFFICE, "2027-01-08T16:59:59Z", "2027-01-09T12:00Z"),
        ("Fri-Mon 00:00-24:00 UTC", "2027-01-04T23:59:59Z", "2027-01-05T00:00Z"),
        ("Mon,Wed-Thursday 9:00-17:00 UTC", "2027-01-07T09:00Z", "2027-01-05T09:00Z"),
        ("Sun 22:00-06:00 UTC", "2027-01-04T05:59Z", "2027-01-03T05:59Z"),
        ("Mon 22:00-00:00 UTC", "2027-01-04T23:59Z", "2027-01-05T00:00Z"),
        ("Mon 09:00-18:00 Pacific/Auckland", "2027-01-03T20:00Z", "2027-01-04T20:00Z"),
    ],
)
def test_hours_follow_the_wall_clock_of_their_zone(hours, inside, outside):
    assert parse_hours(hours).cover(at(inside))
    assert not parse_hours(hours).cover(at(outside))


@pytest.mark.parametrize(
    ("hours", "since", "end"),
    [
        (OFFICE, "2027-01-04T16:59:59.5Z", "2027-01-04T17:00Z"),
        ("Mon 09:00-17:07 Asia/Kathmandu", "2027-01-04T05:00Z", "2027-01-04T11:22Z"),
        ("Mon-Fri 00:00-24:00 UTC", "2027-01-04T05:00Z", "2027-01-09T00:00Z"),
        ("Sat 22:00-06:00 Europe/Berlin", "2027-10-30T20:00Z", "2027-10-31T05:00Z"),  # a night of nine hours
        ("Sat 22:00-02:30 Europe/Berlin", "2027-03-27T21:00Z", "2027-03-28T01:00Z"),  # 02:30 is skipped
        ("Sat 22:00-02:30 Europe/Berlin", "2027-10-30T20:00Z", "2027-10-31T00:30Z"),  # 02:30 comes twice
        ("Mon-Sun 00:00-24:00 UTC", "2027-01-04T05:00Z", None),
        (OFFICE, "2027-01-04T05:00Z", None),
    ],
)
def test_hours_end_at_the_first_moment_that_they_do_not_cover(hours, since, end):
    assert parse_hours(hours).end_between(at(since), at(since) + timedelta(days=3650)) == (end and at(end))


def test_letter_case_and_spaces_make_no_difference():
    assert check_hours("  mon - FRI\t09:00 - 18:00   europe/berlin ") == OFFICE
    assert check_hours("sat , sun 09:00-18:00 america/port-au-prince") == "Sat,Sun 09:00-18:00 America/Port-au-Prince"


@pytest.mark.parametrize(
    ("hours", "cause"),
    [
        ("", "write days, times and a time zone"),
        ("Mon-Fri 09:00-18:00", "write days, times and a time zone"),
        ("Mon-Fry 09:00-18:00 UTC", '"Mon-Fry" is no day'),
        ("Mon-Wed-Fri 09:00-18:00 UTC", "is no day or range"),
        ("Mon 09:60-18:00 UTC", "09:60 is no time"),
        ("Mon 09:00-24:01 UTC", "24:01 is no time"),
        ("Mon 24:00-06:00 UTC", "only be the end"),
        ("Mon 09:00-09:00 UTC", "at the same time"),
        ("Mon 09:00-18:00 Europe/Bonn", "the name of a time zone"),
    ],
)
def test_a_mistake_is_named(hours, cause):
    with pytest.raises(ValueError, match=cause):
        check_hours(hours)
