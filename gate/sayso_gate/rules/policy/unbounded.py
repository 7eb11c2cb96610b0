"""Finds the limits that a requester can step around, by naming another customer or the like each time."""

from collections.abc import Iterator

from sayso_gate.model.json import Json
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Limit
from sayso_gate.rules.policy.source import variables_in

_CHOSEN_BY_REQUESTERS = {"args", "amount", "target", "on_behalf_of"}
_ANY_OTHER_TOOL = "any other tool"


def is_unbounded(config: Config, limit: Limit) -> bool:
    """Whether the requester picks its total, and some of its actions fall under no limit with a fixed one."""
    if not _is_chosen(limit):
        return False
    fixed = [other for other in config.limits if not _is_chosen(other)]
    if any(other.when.source.split() == limit.when.source.split() for other in fixed):
        return False
    limited = (facts for facts in _kinds_of_action(config) if limit.when.holds(facts) is not False)
    return not (fixed and all(any(other.when.holds(facts) for other in fixed) for facts in limited))


def _is_chosen(limit: Limit) -> bool:
    used = variables_in(limit.per.source) if limit.per else set()
    takes_any_tool = limit.when.holds({"tool": _ANY_OTHER_TOOL, "effect": "unknown"}) is not False
    return bool(used & _CHOSEN_BY_REQUESTERS) or ("tool" in used and takes_any_tool)


def _kinds_of_action(config: Config) -> Iterator[Json]:
    """With only the facts that the operator sets, so that a condition which holds does so whatever the arguments."""
    for name in (*config.all_tools, _ANY_OTHER_TOOL):
        for requester in config.requesters:
            yield {"tool": name, "effect": config.tool(name).effect or "unknown", "requester": requester}
