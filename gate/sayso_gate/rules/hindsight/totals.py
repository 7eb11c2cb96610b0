"""The running totals that a configuration's limits would have kept, rebuilt from history's claims."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import MAX_PREC, Context, Decimal

from sayso_gate.model.charge import Charge
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Limit
from sayso_gate.rules.hindsight.losses import facts_of, lost_to
from sayso_gate.rules.hindsight.past import PastCall, Unknown
from sayso_gate.rules.policy.limits import charges_of

_EXACT = Context(prec=MAX_PREC)


@dataclass
class _Window:
    """One limit's charges that still count, oldest first."""

    charges: deque[tuple[datetime, Hashable, Decimal]] = field(default_factory=deque)
    used: dict[Hashable, Decimal] = field(default_factory=dict)  # by counter, and never zero
    lost_at: datetime | None = None  # of the latest claim that may have added more than is known

    def add(self, at: datetime, counter: Hashable, amount: Decimal) -> None:
        self.charges.append((at, counter, amount))
        self._change(counter, amount)

    def move_to(self, start: datetime) -> None:
        while self.charges and self.charges[0][0] <= start:
            _, counter, amount = self.charges.popleft()
            self._change(counter, amount.copy_negate())
        if self.lost_at and self.lost_at <= start:
            self.lost_at = None

    def _change(self, counter: Hashable, amount: Decimal) -> None:
        if total := _EXACT.add(self.used.pop(counter, Decimal(0)), amount):
            self.used[counter] = total


class Totals:
    """Calls must come in time order. It holds only the charges within each limit's window."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._windows: dict[str, _Window] = defaultdict(_Window)

    def exceeded_by(self, call: PastCall, at: datetime) -> list[Charge]:
        """The charges that would not fit. Raises `Unknown` unless that is certain, or a sure denial settles it."""
        over, unknowns = [], []
        for limit, charge, lost in self._charges(call, at):
            window = self._windows[limit.name]
            if lost or not charge:
                unknowns.append(f"The limit {limit.name} needs {lost}, which history did not keep")
            elif not charge.fits(window.used.get(charge.counter, Decimal(0))):
                over.append(charge)
            elif window.lost_at:
                unknowns.append(f"History kept too little of an earlier claim to know the total of {limit.name}")
        if unknowns and not any(charge.then == "deny" for charge in over):
            raise Unknown(unknowns[0])
        return over

    def charge(self, call: PastCall, at: datetime, *, is_sure: bool) -> None:
        """`is_sure`: that this configuration would have let the call be claimed."""
        for limit, charge, lost in self._charges(call, at):
            window = self._windows[limit.name]
            if lost or not is_sure:
                window.lost_at = at
            elif charge and charge.amount and charge.is_readable:
                window.add(at, charge.counter, charge.amount)

    def charge_erased(self, at: datetime) -> None:
        for limit in self._config.limits:
            self._windows[limit.name].lost_at = at

    def _charges(self, call: PastCall, at: datetime) -> Iterator[tuple[Limit, Charge | None, str | None]]:
        """Each limit that applies or may apply, with its charge and with what history has lost of that."""
        if not self._config.limits:
            return
        tool, readings = facts_of(self._config, call)
        charges = charges_of(self._config, call.requester, call.action, call.on_behalf_of, call.risk)
        for limit in self._config.limits:
            self._windows[limit.name].move_to(at - limit.window)
            charge = next((charge for charge in charges if charge.limit == limit.name), None)
            lost = lost_to(limit.when, call, tool, readings)
            if charge or lost:
                values = filter(None, (limit.sum, limit.per))
                names = (name for value in values for name in call.without_gaps(value.source, tool)[1])
                yield limit, charge, lost or next(names, None)
