"""Writes a time as its reader would."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo


@dataclass(frozen=True, slots=True)
class WallClock:
    zone: tzinfo | None = None  # none for this machine's
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    names_zone: bool = False  # for readers who may live in another

    def time(self, moment: datetime) -> str:
        """`17:30` if it is today, and otherwise as `dated`."""
        local = moment.astimezone(self.zone)
        return self._hour(local) if local.date() == self.now.astimezone(self.zone).date() else self.dated(moment)

    def dated(self, moment: datetime) -> str:
        """`4 Jan 17:30`, for text that will still be read on another day."""
        return f"{self.day(moment)} {self._hour(moment.astimezone(self.zone))}"

    def day(self, moment: datetime) -> str:
        """`4 Jan`, with the year unless it is this one."""
        local = moment.astimezone(self.zone)
        year = "" if local.year == self.now.astimezone(self.zone).year else f" {local.year}"
        return f"{local.day} {local:%b}{year}"

    def _hour(self, local: datetime) -> str:
        if not self.names_zone:
            return f"{local:%H:%M}"
        name = f"{local:%Z}"  # a zone that has no abbreviation gives its offset, as `+04`
        return f"{local:%H:%M} {name if name.isalpha() else 'UTC' + name}"
