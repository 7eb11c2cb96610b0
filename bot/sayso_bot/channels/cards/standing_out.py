"""What a reviewer should notice about many actions at once: their totals, and whatever is unlike the rest."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import reduce

from sayso_bot.channels.cards.model import Field
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.channels.cards.values import shown_name
from sayso_gate.model.amounts import amount_of, exact_sum, plain_digits
from sayso_gate.model.charge import LimitUse
from sayso_gate.model.danger import Danger
from sayso_gate.model.json import Json
from sayso_gate.model.mask import MASK
from sayso_gate.model.view import RequestView

_AMOUNT = re.compile(r"(?:^|_)(?:amount|total|price|cents)(?:_|$)", re.I)
_PARTY = re.compile(
    r"(?:customer|client|user|account|recipient|payee|to|email|iban|order|invoice|charge|payment)(?:_?(?:id|email))?",
    re.I,
)
_MOST_OF_A_KIND = 3
_MOST_NUMBERS = 6
_LONGEST_VALUE = 40

_Items = Sequence[RequestView]


def stands_out(items: _Items) -> tuple[Field, ...]:
    """Of masked views. Values may be cut, since this never stands in for the items themselves."""
    return (*_totals(items), *_dangers(items), *_capped(_limits(items), "limits"), *_capped(_repeats(items), "repeats"))


def counted(items: _Items) -> str:
    """How many there are, in all and of each tool. It holds request text."""
    tools = Counter(item.tool for item in items).most_common()
    named = [f"{count} × {_short(shown_name(tool))}" for tool, count in tools[:_MOST_OF_A_KIND]]
    others = [f"{sum(count for _, count in tools[_MOST_OF_A_KIND:])} more"] if tools[_MOST_OF_A_KIND:] else []
    return named[0] if len(tools) == 1 else f"{len(items)} actions: {', '.join(named + others)}"


def dangers_among(items: _Items) -> tuple[Danger, ...]:
    """The gravest first."""
    return tuple(danger for danger in Danger if any(danger in item.dangers for item in items))


def number_of(item: RequestView) -> int:
    return item.position + 1


def _totals(items: _Items) -> Iterator[Field]:
    """Different tools, arguments or currencies are never added together, and no negative amount hides another."""
    groups: dict[tuple[str, str, str], list[tuple[Decimal, RequestView]]] = defaultdict(list)
    unread: dict[str, RequestView] = {}
    for item in items:
        args = _args(item)
        for name in [item.amount_arg] if item.amount_arg else filter(_AMOUNT.search, args):
            if (amount := amount_of(args.get(name))) is None or amount < 0:
                unread[item.id] = item
            else:
                groups[item.tool, name, str(args.get("currency") or "").strip().upper()].append((amount, item))
    for (tool, name, currency), amounts in list(groups.items())[:_MOST_OF_A_KIND]:
        unit = f" {_short(currency)}" if currency else ""
        total = reduce(exact_sum, (amount for amount, _ in amounts))
        of = f"{_short(shown_name(name))} of {len(amounts)} × {_short(shown_name(tool))}"
        yield Field("Total", f"{plain_digits(total)}{unit} ({of})")
        largest = max(amount for amount, _ in amounts)
        if len(holders := [item for amount, item in amounts if amount == largest]) < len(amounts):
            yield Field("Largest", f"{plain_digits(largest)}{unit} ({_numbers(holders)})")
    unread |= {item.id: item for amounts in list(groups.values())[_MOST_OF_A_KIND:] for _, item in amounts}
    if unread:
        yield Field("Amounts in no total", _numbers(list(unread.values())))


def _dangers(items: _Items) -> Iterator[Field]:
    for danger in Danger:
        if 0 < len(found := [item for item in items if danger in item.dangers]) < len(items):
            yield Field(danger.line, _numbers(found))
    if releasing := [item for item in items if item.release]:
        yield Field("Releases credentials", _numbers(releasing))


def _limits(items: _Items) -> Iterator[Field]:
    """Each item may fit a limit that they pass together."""
    uses: dict[tuple[str, str], list[LimitUse]] = defaultdict(list)
    for use in (use for item in items for use in item.limits if use.amount is not None):
        uses[use.name, use.per or ""].append(use)
    fields = []
    for (name, per), alike in uses.items():
        used, most = alike[0].used, alike[0].max
        total = reduce(exact_sum, (use.amount or Decimal(0) for use in alike), used)
        over = total > most or any(use.over for use in alike)
        text = f"{_short(name)}: {plain_digits(used)} of {plain_digits(most)} used; these make {plain_digits(total)}"
        if over or not per:
            fields.append(Field("Over a limit" if over else "Limit", text + (f" · for {_short(per)}" if per else "")))
    if uncounted := [item for item in items if any(use.amount is None for use in item.limits)]:
        yield Field("Over a limit", f"{_numbers(uncounted)} cannot be counted")
    yield from sorted(fields, key=lambda field: field.label == "Limit")


def _repeats(items: _Items) -> Iterator[Field]:
    equal: dict[str, list[RequestView]] = defaultdict(list)
    sharing: dict[tuple[str, str], list[RequestView]] = defaultdict(list)
    for item in items:
        if item.action_digest:  # withheld where a mask would make different actions look equal
            equal[item.action_digest].append(item)
        parties = {name: value for name, value in _args(item).items() if _PARTY.fullmatch(name)}
        for name, value in (parties | {"target": (item.action or {}).get("target")}).items():
            if isinstance(value, str | int) and MASK not in str(value):
                sharing[name, str(value).strip().lower()].append(item)
    yield from (Field("Equal actions", _numbers(alike)) for alike in equal.values() if len(alike) > 1)
    for (name, _), alike in sorted(sharing.items(), key=lambda entry: -len(entry[1])):
        if len(alike) > 1:
            value = (alike[0].action or {}).get("target") if name == "target" else _args(alike[0])[name]
            yield Field("Repeated", f"{_numbers(alike)} have {name} {_short(str(value))}")


def _capped(fields: Iterator[Field], kind: str) -> list[Field]:
    found = list(fields)
    more = len(found) - _MOST_OF_A_KIND
    return found[:_MOST_OF_A_KIND] + ([Field(f"Other {kind}", str(more))] if more > 0 else [])


def _args(item: RequestView) -> Json:
    args: Json = item.action["args"] if item.action else item.args
    return args


def _numbers(items: _Items) -> str:
    numbers = ", ".join(str(number_of(item)) for item in items[:_MOST_NUMBERS])
    more = f" and {len(items) - _MOST_NUMBERS} more" if len(items) > _MOST_NUMBERS else ""
    return f"item{'s' * (len(items) > 1)} {numbers}{more}"


def _short(text: str) -> str:
    return visible_line(text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…")
