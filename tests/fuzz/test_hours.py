"""Working hours, against a calendar that lists each shift."""

from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from hypothesis import strategies as st

from sayso_gate.rules.config.hours import check_hours, parse_hours
from tests.fuzz.fragments import HOURS
from tests.support.fuzzing import fuzz, soup, untidy

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
ZONES = ["UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "Etc/GMT-14"]
CLOCK_CHANGES = [datetime(2026, *day, tzinfo=UTC) for day in [(3, 29), (4, 5), (9, 6), (10, 4), (10, 25)]]
MINUTE = timedelta(minutes=1)


class Shifts(NamedTuple):
    first_day: int
    days: int
    start: int
    minutes: int
    zone: str

    def __str__(self):
        span = f"{DAYS[self.first_day]}-{DAYS[(self.first_day + self.days - 1) % 7]}"
        start, end = divmod(self.start, 60), divmod((self.start + self.minutes - 1) % 1440 + 1, 60)
        return "{} {:02}:{:02}-{:02}:{:02} {}".format(span, *start, *end, self.zone)

    def cover(self, moment):
        wall = moment.astimezone(ZoneInfo(self.zone)).replace(tzinfo=None)
        dates = (wall.date() - timedelta(days=back) for back in (0, 1))
        worked = (date for date in dates if (date.weekday() - self.first_day) % 7 < self.days)
        return any(0 <= (wall - datetime.combine(date, time())) / MINUTE - self.start < self.minutes for date in worked)


minutes = st.integers(1, 1439) | st.integers(1, 47).map(lambda halves: 30 * halves)
shifts = st.builds(Shifts, st.integers(0, 6), st.integers(1, 7), st.just(0) | minutes, minutes, st.sampled_from(ZONES))
moments = st.builds(
    lambda change, seconds: change + timedelta(seconds=seconds),
    st.sampled_from(CLOCK_CHANGES),
    st.integers(-86_400, 86_400),
)


@fuzz(shifts, moments)
def test_hours_cover_their_shifts_and_end_with_them(shifts, moment):
    hours = parse_hours(check_hours(str(shifts)))
    end = hours.end_between(moment, moment + timedelta(days=3))
    assert hours.cover(moment) == shifts.cover(moment)
    if end:
        assert not shifts.cover(end)
        assert all(shifts.cover(end - MINUTE * back) for back in range(1, (end - moment) // MINUTE + 1, 7))
    else:
        assert not shifts.cover(moment)


@fuzz(shifts, st.sampled_from(["-", " - ", "–"]), st.data(), examples=30)
def test_untidy_hours_get_one_spelling(shifts, dash, data):
    assert check_hours(data.draw(untidy(str(shifts).replace("-", dash, 2)))) == str(shifts)


@fuzz(shifts, st.integers(0, 30), st.integers(0, 5), soup(HOURS, 3))
def test_mistyped_hours_are_refused_or_keep_their_spelling(shifts, at, dropped, typed):
    spelled = None
    with suppress(ValueError):
        spelled = check_hours(str(shifts)[:at] + typed + str(shifts)[at + dropped :])
    assert spelled is None or check_hours(spelled) == spelled
