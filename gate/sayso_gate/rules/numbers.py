"""Amounts as CEL sees them. It has integers and binary fractions, and no decimals."""

import math
from collections.abc import Iterable
from decimal import Decimal
from itertools import product

from sayso_gate.model.amounts import amount_of
from sayso_gate.model.json import Json

UNREADABLE = "unreadable args"  # among the facts: the arguments that should be amounts, and are other text
AS_SENT = "args as sent"  # among the facts: the text of the amounts that came as text

_INTEGERS_BELOW = 2**63
_MOST_READINGS = 16  # each amount with too many digits doubles them


def numbers_for(amount: Decimal) -> tuple[int | float, ...]:
    """The number that JSON would make of its digits or, if that would round it, the one above and the one below.

    A comparison that holds for both of those holds for the amount itself.
    """
    if amount.as_tuple().exponent == 0 and amount.copy_abs() < _INTEGERS_BELOW:
        return (int(amount),)
    nearest = float(amount)
    spelled = Decimal(repr(nearest))
    if spelled == amount:
        return (nearest,)
    if spelled > amount:
        return nearest, math.nextafter(nearest, -math.inf)
    return math.nextafter(nearest, math.inf), nearest


def args_readings(args: Json, amounts: Iterable[str]) -> list[Json]:
    """Facts that hold `args`, with numbers for the decimal text in `amounts`. The first rounds none of them down."""
    texts = {name: amount_of(args[name]) for name in amounts if isinstance(args.get(name), str)}
    if not texts:
        return [{"args": args}]
    numbers = {name: numbers_for(amount) for name, amount in texts.items() if amount is not None}
    if math.prod(map(len, numbers.values())) > _MOST_READINGS:
        numbers = {name: each for name, each in numbers.items() if len(each) == 1}
    unreadable = tuple(name for name in texts if name not in numbers)
    sent = {name: args[name] for name in texts}
    return [
        {"args": args | dict(zip(numbers, chosen, strict=True)), UNREADABLE: unreadable, AS_SENT: sent}
        for chosen in product(*numbers.values())
    ]


def is_number(value: object) -> bool:
    return type(value) in (int, float)
