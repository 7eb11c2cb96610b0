"""What one action adds to one running total."""

from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from msgspec import Struct


class Charge(Struct, frozen=True, kw_only=True):
    limit: str  # its name
    counts_calls: bool  # or else it sums amounts
    amount: Decimal | None  # never negative; None if it is missing, negative or unreadable
    per: str | None  # as it is compared: empty if the limit has one total, None if it is missing or unreadable
    per_as_sent: str  # request text, which may be a secret
    max: Decimal
    window: timedelta
    then: Literal["ask", "deny"]
    route: str | None

    @property
    def counter(self) -> tuple[str, bool, str | None]:
        """Which total it goes to. A new `max`, `window` or `when` keeps the totals, but calls never mix with sums."""
        return self.limit, self.counts_calls, self.per

    @property
    def is_readable(self) -> bool:
        return self.amount is not None and self.per is not None

    def fits(self, used: Decimal) -> bool:
        """Reaching `max` exactly is within it. What cannot be read never fits."""
        if self.amount is None or self.per is None:
            return False
        return Fraction(used) + Fraction(self.amount) <= Fraction(self.max)  # a sum of decimals would be rounded
