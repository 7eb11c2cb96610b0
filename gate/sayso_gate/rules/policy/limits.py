"""Which limits an action falls under, and what it adds to each. The totals themselves are kept by the database."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from operator import attrgetter

from sayso_gate.model.action import Action
from sayso_gate.model.amounts import amount_of, plain_digits
from sayso_gate.model.charge import Charge
from sayso_gate.model.json import Json
from sayso_gate.model.request import Risk
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Limit, Tool
from sayso_gate.rules.policy.allowing import command_arg_of, commands_in, with_arg
from sayso_gate.rules.policy.assess import declared_tool, readings_of

_ONE_CALL = Decimal(1)
_BY_NAME = attrgetter("name")


def charges_of(
    config: Config, requester: str, action: Action, on_behalf_of: str | None = None, risk: Risk | None = None
) -> tuple[Charge, ...]:
    """One for each limit that applies, in the order of their names."""
    return action.once(_charges, config, requester, on_behalf_of, risk) if config.limits else ()


def _charges(
    action: Action, config: Config, requester: str, on_behalf_of: str | None, risk: Risk | None
) -> tuple[Charge, ...]:
    tool = declared_tool(config, requester, action.tool, risk)
    readings = readings_of(requester, action, on_behalf_of, tool, risk)
    command_arg = command_arg_of(tool, action)
    limits = [limit for limit in config.limits if _applies(limit, readings, command_arg)]
    return tuple([_charge(limit, tool, action.args, readings[0]) for limit in sorted(limits, key=_BY_NAME)])


def _applies(limit: Limit, readings: Sequence[Json], command_arg: str | None) -> bool:
    """As for a deny rule, doubt counts against the action, and so does any one command of a shell line."""
    if set(map(limit.when.holds, readings)) != {False}:
        return True
    if not (command_arg and command_arg in limit.when.source):
        return False
    commands = commands_in(readings[0]["args"][command_arg])
    return any(limit.when.holds(with_arg(facts, command_arg, text)) for facts in readings for text in commands)


def _charge(limit: Limit, tool: Tool, args: Json, facts: Json) -> Charge:
    sent = limit.per.value(facts) if limit.per else ""
    per = _as_compared(sent) if limit.per else ""
    if limit.per and tool.secret_args and _names_any(limit.per.source, tool.secret_args):
        sent = ""  # no mask would recognise a part of a secret, or a short one
    return Charge(
        limit=limit.name,
        counts_calls=limit.sum is None,
        amount=_amount(limit, tool, args, facts),
        per=per,
        per_as_sent=sent.strip() if isinstance(sent, str) else per or "",
        max=limit.max,
        window=limit.window,
        then=limit.then,
        route=limit.route,
    )


def _names_any(source: str, names: Sequence[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", source) for name in names)


def _amount(limit: Limit, tool: Tool, args: Json, facts: Json) -> Decimal | None:
    if limit.sum is None:
        return _ONE_CALL
    # CEL has no decimals, so a sum that only names an amount is read from its argument, to the last digit.
    source = limit.sum.source.strip()
    name = tool.amount_arg if source == "amount" else {f"args.{name}": name for name in tool.amount_args}.get(source)
    amount = amount_of(args.get(name) if name else limit.sum.value(facts))
    return None if amount is None or amount < 0 else amount.copy_abs()  # which drops the sign of -0


def _as_compared(per: object) -> str | None:
    """One spelling for all that a service may take for the same customer, such as 7, 7.0 and " 7"."""
    if isinstance(per, str):
        # Without what nobody sees, such as a byte-order mark or a space of no width.
        if not per.isascii():
            per = unicodedata.normalize("NFKC", "".join(sign for sign in per if unicodedata.category(sign) != "Cf"))
        per = per.casefold().strip()
    if (number := amount_of(per)) is not None:
        return None if number < 0 else plain_digits(number.copy_abs())
    return per if isinstance(per, str) and per else None
