"""Policy that is valid, and unlikely to do what its author meant."""

import re
from collections.abc import Container, Iterator
from typing import get_args

from sayso_gate.model.json import Json
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.checks import Mistake
from sayso_gate.rules.config.conditions import Condition, Expression
from sayso_gate.rules.config.policy import Effect, Limit, Rule, Sensitivity
from sayso_gate.rules.config.values import secrets_in
from sayso_gate.rules.policy.source import STRING, arguments_in, variables_in
from sayso_gate.rules.policy.unbounded import is_unbounded

_PATTERN = re.compile(rf"\.matches\(\s*({STRING})\s*\)")
_COMPARISON = re.compile(rf"(?<![\w.])(tool|requester|effect|sensitivity)\s*(?:[=!]=\s*({STRING})|in\s*(\[[^\]]*\]))")
_VARIABLE = re.compile(r"\$(?:env:)?[A-Za-z_]\w*|.*\$\{[^{}]+\}.*|%[A-Za-z_]\w*%")
_NOT_EXPANDED = 'this looks like a variable, but the text itself is the secret; write "env:NAME" to read a variable'
_UNBOUNDED = (
    "the requester chooses this value, and each new one starts a fresh total; "
    'add a limit on the same actions with per = "requester", or with no `per`'
)
_UNRELATED_ACTION = {
    "tool": "an unrelated tool",
    "args": {},
    "target": "an unrelated target",
    "on_behalf_of": "",
    "effect": "unknown",
    "reversible": False,
    "sensitivity": "normal",
}


def find_surprises(config: Config) -> Iterator[Mistake]:
    if not config.reviewers:
        yield "reviewers", "there are none, so whatever policy asks about will expire; add a [reviewers.NAME]"
    for number, rule in enumerate(config.rules):
        for surprise in _in_condition(config, rule):
            yield f"rules[{number}].when", surprise
        for surprise in _unknown_arguments(config, rule.when, rule.when):
            yield f"rules[{number}].when", surprise
        for surprise in _released_unasked(config, rule):
            yield f"rules[{number}].then", surprise
    for number, limit in enumerate(config.limits):
        for surprise in _in_condition(config, limit):
            yield f"limits[{number}].when", surprise
        for key, expression in (("when", limit.when), ("sum", limit.sum), ("per", limit.per)):
            for surprise in _unknown_arguments(config, limit.when, expression) if expression else ():
                yield f"limits[{number}].{key}", surprise
        if is_unbounded(config, limit):
            yield f"limits[{number}].per", _UNBOUNDED
    for name, tool in config.tools.items():
        for argument, bound in tool.editable.items():
            for surprise in _bad_patterns(bound):
                yield f"tools.{name}.editable.{argument}", surprise
    for name, route in config.routes.items():
        if not route.self_approval and route.quorum == len(config.possible_reviewers(route)):
            yield f"routes.{name}.quorum", "it cannot be reached on behalf of one of these reviewers; add another"
    for name, credential in config.credentials.items():
        if not credential.requesters:
            yield f"credentials.{name}.requesters", "there are none, so every tool that uses or releases it is denied"
    for place, secret in secrets_in(config):
        if _VARIABLE.fullmatch(secret):  # the warning does not quote it, since it may be a real secret
            yield ".".join(map(str, place)), _NOT_EXPANDED


def _in_condition(config: Config, rule: Rule | Limit) -> Iterator[str]:
    yield from _bad_patterns(rule.when)
    yield from _unknown_words(config, rule)
    yield from _too_wide(config, rule)


def _released_unasked(config: Config, rule: Rule) -> Iterator[str]:
    if rule.then != "allow":
        return
    for name, tool in config.all_tools.items():
        facts: Json = {"tool": name, "effect": tool.effect or "unknown"}
        facts_by_requester = (
            facts | {"requester": requester, "reversible": tool.is_reversible, "sensitivity": tool.sensitivity}
            for requester in config.requesters
            if all(requester in config.credentials[credential].requesters for credential in tool.release)
        )
        if tool.release and any(_may_allow(config, rule, each) for each in facts_by_requester):
            yield (
                f'the rule "{rule.name}" lets {name} release the credential {", ".join(tool.release)} unasked, '
                f"and the requester can keep it; give [tools.{name}] a `call` in place of `release`, "
                "so that the gate makes the call and the credential stays with it"
            )


def _may_allow(config: Config, rule: Rule, facts: Json) -> bool:
    """Whether some action with these facts may go through: a stricter rule that holds for them all would win."""
    stricter = (other for other in config.rules if other.then != "allow")
    return rule.when.holds(facts) is not False and not any(other.when.holds(facts) for other in stricter)


def _bad_patterns(condition: Condition) -> Iterator[str]:
    for pattern in _PATTERN.findall(condition.source):
        if Condition(f'"".matches({pattern})', ()).holds({}) is None:
            yield f"{pattern} is not a regular expression in RE2 syntax, so it can never be evaluated"


def _unknown_words(config: Config, rule: Rule | Limit) -> Iterator[str]:
    known: dict[str, Container[str]] = {
        "tool": config.all_tools,
        "requester": config.requesters,
        "effect": (*get_args(Effect), "unknown"),
        "sensitivity": get_args(Sensitivity),
    }
    expressions = (rule.when, rule.sum) if isinstance(rule, Limit) else (rule.when,)
    uses_amount = any("amount" in variables_in(expression.source) for expression in expressions if expression)
    for variable, one, several in _COMPARISON.findall(rule.when.source):
        for literal in re.findall(STRING, one or several):
            word = literal.removeprefix("r")[1:-1]
            if word not in known[variable]:
                yield f"no {variable} is declared as {literal}; check its spelling and letter case"
            elif variable == "tool" and uses_amount and not config.tool(word).amount_arg:
                yield f"{word} has no amount_arg, so `amount` can never be evaluated for it; add one to [tools.{word}]"


def _unknown_arguments(config: Config, when: Condition, expression: Expression) -> Iterator[str]:
    """Arguments that `expression` reads, and that none of the tools which `when` can match would accept."""
    if when.holds({"tool": _UNRELATED_ACTION["tool"]}) is not False:
        return  # an undeclared tool takes any arguments
    tools = [config.tool(name) for name in config.all_tools if when.holds({"tool": name}) is not False]
    if not tools or any(tool.params is None for tool in tools):
        return
    known = {name for tool in tools for name in tool.params or ()}
    for argument in sorted(arguments_in(expression.source) - known):
        yield f"args.{argument} is never there; the tool's params are {', '.join(sorted(known)) or 'none'}"


def _too_wide(config: Config, rule: Rule | Limit) -> Iterator[str]:
    results = {rule.when.holds(_UNRELATED_ACTION | {"requester": name}) for name in config.requesters}
    if rule.then == "allow" and True in results:
        yield "it allows even tools that are not declared; name the tools or effects that it is for"
    elif rule.then != "allow" and None in results:
        outcome = "count" if isinstance(rule, Limit) else rule.then
        yield (
            f"it cannot be evaluated for unrelated tools, so it will {outcome} for them too; "
            'begin it with `tool == "NAME" &&`, or guard an argument with `has(args.NAME) &&`'
        )
