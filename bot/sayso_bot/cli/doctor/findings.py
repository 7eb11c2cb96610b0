"""What a check reports."""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    UNCHECKED = "unchecked"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str
    message: str
    mend: str | None = None


@dataclass(frozen=True)
class Subject:
    """Something that is checked. No text given here may hold a secret."""

    name: str

    def ok(self, message: str) -> Finding:
        return Finding(Level.OK, self.name, message)

    def unchecked(self, message: str, mend: str) -> Finding:
        return Finding(Level.UNCHECKED, self.name, message, mend)

    def warning(self, message: str, mend: str) -> Finding:
        return Finding(Level.WARNING, self.name, message, mend)

    def failed(self, message: str, mend: str) -> Finding:
        return Finding(Level.FAILED, self.name, message, mend)
