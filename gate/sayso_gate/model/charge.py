"""What one action adds to one running total."""

from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from sayso_gate.model.amounts import exact_sum

_NOTHING = Decimal(0)


class Charge(Struct, frozen=True, kw_only=True):
    limit: str  # its name
    counts_calls: bool  # or else it sums amounts
    amount: Decimal | None  # never negative; None if it is missing, negative or unreadable
    per: str | None  # as it is compared: empty if the limit has one total, None if it is missing or unreadable
    per_as_sent: str  # request text, which may be a secret; empty if it comes from `secret_args`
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
        return (exact_sum(used, self.amount) if used else self.amount) <= self.max


class Totals(Struct, frozen=True):
    """What had been used when the database was last asked. A total that is not here is taken to be empty."""

    used: dict[tuple[str, bool, str | None], Decimal] = {}  # by `Charge.counter`
    held: bool = False  # the database went back in time, so every limit counts as reached and every call asks

    def of(self, charge: Charge) -> Decimal:
        return self.used.get(charge.counter, _NOTHING)

    def admit(self, charge: Charge) -> bool:
        return not self.held and charge.fits(self.of(charge) if self.used else _NOTHING)

    def plus(self, charges: Iterable[Charge]) -> "Totals":
        """As they would be after a claim with these charges."""
        added = {each.counter: exact_sum(self.of(each), each.amount) for each in charges if each.amount}
        return Totals(self.used | added, self.held)

    def updated(self, newer: "Totals") -> "Totals":
        return Totals(self.used | newer.used, newer.held)


NO_TOTALS = Totals()


class LimitUse(Struct, frozen=True, kw_only=True):
    """How a waiting request stands against one limit."""

    name: str
    per: str | None  # masked request text: empty if the limit has one total, None if it is unreadable
    used: Decimal  # without this request
    max: Decimal
    window_seconds: float
    amount: Decimal | None  # what this request adds; None if that, or its `per`, is unreadable
    counts_calls: bool
    then: Literal["ask", "deny"]
    over: bool
    held: bool  # as in `Totals`

    @classmethod
    def of(cls, charge: Charge, per: str | None, totals: Totals) -> "LimitUse":
        return cls(
            name=charge.limit,
            per=per,
            used=totals.of(charge),
            max=charge.max,
            window_seconds=charge.window.total_seconds(),
            amount=charge.amount if charge.is_readable else None,
            counts_calls=charge.counts_calls,
            then=charge.then,
            over=not totals.admit(charge),
            held=totals.held,
        )


class CounterUse(Struct, frozen=True):
    """One of a limit's totals."""

    per: str | None  # masked request text: empty if the limit has one total, None if history does not keep it
    used: Decimal
