"""How a call that the gate makes stands. It is kept with the request, so it holds nothing that a service wrote."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

OUTCOME_UNKNOWN = "outcome_unknown"
OUTCOME_RECORDED = "outcome_recorded"


class CallState(StrEnum):
    IN_FLIGHT = "in_flight"
    ANSWERED = "answered"
    NOT_SENT = "not_sent"
    UNKNOWN = "unknown"  # it may have taken effect
    RECORDED = "recorded"  # it was unknown, and a reviewer has said what happened


class Execution(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    state: CallState
    started_at: datetime
    status: int | None = None  # that the service answered with
    cause: str | None = None  # in the gate's words: why it was not sent, is of unknown outcome, or was corrected
    recorded_by: str | None = None
    recorded_at: datetime | None = None

    @property
    def is_unknown(self) -> bool:
        return self.state is CallState.UNKNOWN

    @property
    def is_corrected(self) -> bool:
        """The service's late answer has overturned a reviewer's record."""
        return self.state is CallState.ANSWERED and self.cause is not None


class Attempt(Struct, frozen=True, forbid_unknown_fields=True):
    """One try at claiming a call. Only the one that the claim names may send it."""

    replica: str
    number: int
