"""A stage's working hours, such as "Mon-Fri 09:00-18:00 Europe/Berlin".

They are read off the zone's wall clock, so 09:00 stays 09:00 when daylight saving begins or ends.
"""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from sayso_gate.rules.config.values import zone_named

_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_NUMBERS = {spelling: number for number, name in enumerate(_DAY_NAMES) for spelling in (name, name[:3])}
_FORM = re.compile(r"(\D+) (\d\d?:\d\d)-(\d\d?:\d\d) (\S+)", re.ASCII)
_MINUTES_A_DAY = 24 * 60


@dataclass(frozen=True)
class Hours:
    days: frozenset[int]  # on which a shift starts; Monday is 0
    start: int  # in minutes after midnight
    end: int  # before `start` for a shift that runs into the next day
    zone: ZoneInfo

    def cover(self, moment: datetime) -> bool:
        local = moment.astimezone(self.zone)
        day, minute = local.weekday(), local.hour * 60 + local.minute
        if self.start < self.end:
            return day in self.days and self.start <= minute < self.end
        return day in self.days if minute >= self.start else minute < self.end and (day - 1) % 7 in self.days

    def end_between(self, since: datetime, until: datetime) -> datetime | None:
        """When the hours that cover `since` end. None if they do not cover it, or go on past `until`."""
        if not self.cover(since):
            return None
        # A change of the clocks can skip or repeat the end, so this walks through real time. Zones differ from UTC,
        # and change, by quarters of an hour. Hours that have not ended in eight days never do.
        step = timedelta(minutes=math.gcd(self.end, 15))
        hour = since.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
        moment, until = hour + (since - hour) // step * step, min(until, since + timedelta(days=8))
        while (moment := moment + step) <= until:
            if not self.cover(moment):
                return moment
        return None


def check_hours(text: str) -> str:
    """In one spelling, so that letter case and spaces make no difference to the rights in force."""
    spelled = re.sub(r" ?([-,]) ?", r"\1", " ".join(text.lstrip("\ufeff").replace("\N{EN DASH}", "-").split()))
    zone = parse_hours(spelled).zone
    return f"{spelled.rpartition(' ')[0].title()} {zone.key}"


@cache
def parse_hours(text: str) -> Hours:
    parts = _FORM.fullmatch(text)
    if parts is None:
        raise ValueError('write days, times and a time zone, like "Mon-Fri 09:00-18:00 Europe/Berlin"')
    days = frozenset(day for span in parts[1].split(",") for day in _days(span))
    start, end = _minutes(parts[2]), _minutes(parts[3])
    if start == _MINUTES_A_DAY:
        raise ValueError("24:00 can only be the end; start at 00:00")
    if start == end:
        raise ValueError("the hours start and end at the same time; write 00:00-24:00 for a whole day")
    return Hours(days, start, end, ZoneInfo(zone_named(parts[4])))


def _days(span: str) -> list[int]:
    """One day or a range of them, which may run over the end of the week."""
    names = span.lower().split("-")
    if len(names) > 2 or not all(name in _DAY_NUMBERS for name in names):
        raise ValueError(f'"{span}" is no day or range of days; write them like "Mon-Fri" or "Mon,Wed,Sat-Sun"')
    first, last = _DAY_NUMBERS[names[0]], _DAY_NUMBERS[names[-1]]
    return [(first + later) % 7 for later in range((last - first) % 7 + 1)]


def _minutes(time: str) -> int:
    hour, minute = map(int, time.split(":"))
    if minute > 59 or hour * 60 + minute > _MINUTES_A_DAY:
        raise ValueError(f"{time} is no time of day; write one from 00:00 to 24:00")
    return hour * 60 + minute
