"""A halt: one person's order that a requester, or all of them, may do nothing."""

from datetime import datetime

from msgspec import Struct

HALTED = "halted"  # the reason of a request that a halt has ended, the code of a refusal, and the kind of audit event
RESUMED = "resumed"
ALL_REQUESTERS = ""  # as stored in place of a name

STOP = "A person has halted this requester. Stop work, and do not retry until they resume it."


class Halt(Struct, frozen=True):
    requester: str | None  # none for all
    by: str | None  # a reviewer; none for the operator
    reason: str | None
    at: datetime

    def may_be_lifted_by(self, reviewer: str | None) -> bool:
        return reviewer in (None, self.by)

    @property
    def subject(self) -> str:
        return self.requester or "all requesters"

    @property
    def author(self) -> str:
        return self.by or "the operator"

    def __str__(self) -> str:
        return f"{self.subject}, by {self.author}" + (f": {self.reason}" if self.reason else "")


class Standing(Struct, frozen=True):
    halts: list[Halt]  # all that are in effect
    lifted: list[Halt] = []
