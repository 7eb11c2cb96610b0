"""Amounts of money and the like, read exactly from a JSON number or from decimal text."""

import re
from decimal import MAX_PREC, Context, Decimal

# Plain on purpose: "1,200" is 1.2 in half the world, and "010" is 8 to some programs.
_DECIMAL_TEXT = re.compile(r"-?(0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?")
_EXACT = Context(prec=MAX_PREC)


def amount_of(value: object) -> Decimal | None:
    """What a number or text such as `"12.50"` stands for, or None if it is no amount.

    Text has at most 40 digits on each side of the point. That is more than `Decimal` keeps by default when it
    calculates, so add amounts with `exact_sum`, or in the database.
    """
    if isinstance(value, str):
        text = value.strip(" ")
        return Decimal(text) if _DECIMAL_TEXT.fullmatch(text) else None
    if isinstance(value, int):
        return None if isinstance(value, bool) else Decimal(value)
    if isinstance(value, float):
        # By way of its shortest spelling, so that 0.1 is one tenth and not the binary fraction next to it.
        amount = Decimal(repr(value))
        return amount if amount.is_finite() else None
    return None


def plain_digits(amount: Decimal) -> str:
    """Exact, with no exponent and no zeros at the end of a fraction."""
    text = f"{amount:f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def exact_sum(first: Decimal, second: Decimal) -> Decimal:
    return _EXACT.add(first, second)
