"""One use of a command: who typed it, where, and with which argument."""

from dataclasses import dataclass

from sayso_gate.model.errors import Invalid
from sayso_gate.model.wall_clock import WallClock
from sayso_gate.services import Services


@dataclass(frozen=True)
class Invocation:
    services: Services
    reviewer: str
    channel: str
    user_id: str  # also the address of their direct chat
    prefix: str  # what stands before a command's word on this platform
    as_typed: str  # what follows the command's word, with single spaces

    @property
    def argument(self) -> str:
        return self.as_typed.lower()

    @property
    def wall_clock(self) -> WallClock:
        return self.services.rights.config.wall_clock(self.reviewer, self.services.clock.now())

    def misuse(self, *examples: str) -> Invalid:
        """It never repeats what was typed, which the platform might bring to life."""
        return Invalid("bad_command", f"Nothing changed. Write {' or '.join(self.prefix + e for e in examples)}")
