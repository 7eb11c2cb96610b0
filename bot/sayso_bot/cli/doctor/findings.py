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
    fix: str | None = None

    def as_json(self) -> dict[str, str | None]:
        return {"level": self.level, "subject": self.subject, "message": self.message, "mend": self.fix}


@dataclass(frozen=True)
class Subject:
    """Something that is checked. No text given here may hold a secret."""

    name: str

    def ok(self, message: str) -> Finding:
        return Finding(Level.OK, self.name, message)

    def unchecked(self, message: str, fix: str) -> Finding:
        return Finding(Level.UNCHECKED, self.name, message, fix)

    def warning(self, message: str, fix: str) -> Finding:
        return Finding(Level.WARNING, self.name, message, fix)

    def failed(self, message: str, fix: str) -> Finding:
        return Finding(Level.FAILED, self.name, message, fix)
