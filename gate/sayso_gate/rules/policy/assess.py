"""Judges one action by the operator's tools and rules.

The strictest matching rule wins: deny, ask, allow. Doubt counts against the action: a deny or ask rule matches if it
holds or fails on any reading of the action, and an allow rule only if it holds on all of them.
"""

from collections.abc import Iterable, Sequence
from typing import cast, get_args

from msgspec import Struct
from msgspec.structs import astuple, replace

from sayso.checking import FOUND_ON_DISK
from sayso_gate.model.action import Action
from sayso_gate.model.danger import Danger
from sayso_gate.model.json import Json
from sayso_gate.model.request import Risk
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.emails import address_in
from sayso_gate.rules.config.policy import ANNOTATED_READ, BUILT_IN_TOOLS, Rule, Sensitivity, Tool, Verdict
from sayso_gate.rules.config.routes import DEFAULT_ROUTE
from sayso_gate.rules.learning.sandbox import leaves_sandbox
from sayso_gate.rules.numbers import args_readings, is_number
from sayso_gate.rules.policy.allowing import command_arg_of, commands_in, shortfall, with_arg
from sayso_gate.rules.policy.path_rules import Finding, path_rule
from sayso_gate.rules.policy.paths import resolve
from sayso_gate.rules.policy.targets import target_of, target_risk
from sayso_gate.rules.policy.touched import touched_by

_WHY_BY_EFFECT = {
    None: "The operator has not declared what this tool does",
    "read": "It reads data",
    "write": "It changes data",
    "execute": "It runs a command",
    "external": "It reaches outside people or services",
    "delete": "It deletes data",
    "purchase": "It moves money",
    "security": "It changes security or access",
}
_SENSITIVITIES = get_args(Sensitivity)
_VERDICTS = get_args(Verdict)


class Assessment(Struct, frozen=True):
    verdict: Verdict
    tool: Tool  # as declared, or as the requester raised it
    route: str
    reasons: tuple[str, ...]  # in the gate's and the operator's words, never the requester's
    rule: str | None = None
    cause: str | None = None  # the `reason` of a denial
    ruled_paths: tuple[str, ...] = ()  # regular expressions for the paths that a deny or ask rule may hold for
    may_reach_ruled: bool = False  # by a search or a wildcard, so that only the requester's disk can tell
    over_limits: tuple[str, ...] = ()  # by name


class _Match(Struct, frozen=True):
    rule: Rule
    verdict: Verdict  # a deny rule that may or may not hold for a part of the action asks
    why: str


def assess(
    config: Config,
    requester: str,
    action: Action,
    on_behalf_of: str | None = None,
    risk: Risk | None = None,
    *,
    for_people: bool = False,
) -> Assessment:
    """`for_people`: no check of the disk will follow, so a rule that may hold for an unseen path brings its route."""
    return action.once(_assess, config, requester, on_behalf_of, risk, for_people)


def _assess(
    action: Action, config: Config, requester: str, on_behalf_of: str | None, risk: Risk | None, for_people: bool
) -> Assessment:
    declared = declared_tool(config, requester, action.tool, risk)
    tool = _raised(declared, risk) if risk else declared
    if requester not in config.requesters:  # a reload has removed it, and its requests are still open
        return Assessment("deny", tool, DEFAULT_ROUTE, (f"{requester} is no longer a requester",), cause="no_requester")
    route = config.requesters[requester].route
    for name in config.credentials_of(action.tool):
        if requester not in config.credentials[name].requesters:
            reason = f"{requester} may not {'receive' if name in tool.release else 'use'} the credential {name}"
            return Assessment("deny", tool, route, (reason,), cause="credential_not_allowed")

    readings = readings_of(requester, action, on_behalf_of, declared, risk) if config.rules else []
    matches, remarks = _matches(config.rules, readings, tool, action)
    risks = _risks(tool, action)
    findings = _path_findings(config, readings, tool, action, risks, matches)
    for rule, found in findings:
        is_in_doubt = FOUND_ON_DISK in action.preconditions or (for_people and rule.route)
        if found.holds:
            matches.append(_Match(rule, rule.then, f"Rule: {rule.name} (for a path that it touches)"))
        elif found.may_hold or (found.may_hold_unseen and is_in_doubt):
            matches.append(_Match(rule, "ask", f"Rule: {rule.name} (it may hold for a path that it touches)"))
    unseen = [f"It may reach paths under the rule {rule.name}" for rule, found in findings if found.may_hold_unseen]
    if unseen:
        matches = [match for match in matches if match.verdict != "allow"]
    if not matches:
        reasons = (*remarks, *unseen, *risks) if risks or unseen else ()
        return Assessment(
            "ask" if reasons else "allow",
            tool,
            route,
            reasons or ("It is a low-risk read",),
            ruled_paths=tuple(dict.fromkeys(pattern for _, found in findings for pattern in found.patterns)),
            may_reach_ruled=bool(unseen),
        )

    def strictness(match: _Match) -> tuple[int, int]:
        quorum = config.route(match.rule.route or route).quorum if match.verdict == "ask" else 0
        return _VERDICTS.index(match.verdict), quorum

    rule, verdict, why = astuple(max(matches, key=strictness))  # among equals, the first in the file
    reasons = (why, *risks) if verdict == "ask" else (why,)
    # A rule that matches only out of doubt must not be a way around the requester's own, stricter route.
    if rule.route and (not config.route(rule.route).is_laxer_than(config.route(route)) or _is_sure(rule, readings)):
        route = rule.route
    cause = "rule" if verdict == "deny" else None
    return Assessment(verdict, tool, route, reasons, rule.name, cause, may_reach_ruled=bool(unseen))


def unknown_principal(route: str, on_behalf_of: str | None) -> str:
    if address_in(on_behalf_of):
        return f"On the route {route}, on_behalf_of can be an unknown address only if every reviewer has an email"
    return (
        f"On the route {route}, on_behalf_of must name a reviewer, who then cannot vote, or be a plain e-mail address"
    )


def assess_new(
    config: Config,
    requester: str,
    action: Action,
    on_behalf_of: str | None = None,
    risk: Risk | None = None,
    *,
    for_people: bool = False,
) -> Assessment:
    """For a new request, which takes policy's route as it is, and so must meet that route's terms."""
    assessment = assess(config, requester, action, on_behalf_of, risk, for_people=for_people)
    if assessment.verdict != "ask" or config.can_exclude(config.route(assessment.route), requester, on_behalf_of):
        return assessment
    why = unknown_principal(assessment.route, on_behalf_of)
    return replace(assessment, verdict="deny", reasons=(why,), cause="unknown_on_behalf_of")


def declared_tool(config: Config, requester: str, name: str, risk: Risk | None) -> Tool:
    """A trusted requester's word that a tool only reads counts where the operator has said nothing of that tool."""
    is_trusted = requester in config.requesters and config.requesters[requester].trust_annotations
    if is_trusted and risk and risk.read_only and name not in config.all_tools and not config.upstream_of(name):
        return ANNOTATED_READ
    return config.tool(name)


def _raised(tool: Tool, risk: Risk) -> Tool:
    return tool.model_copy(
        update={
            "sensitivity": max(tool.sensitivity, risk.sensitivity or "low", key=_SENSITIVITIES.index),
            "reversible": False if risk.reversible is False else tool.reversible,
        }
    )


def readings_of(
    requester: str, action: Action, on_behalf_of: str | None, declared: Tool, risk: Risk | None
) -> list[Json]:
    """The facts that rules see: first the operator's reading, then any that the requester's own words add."""
    return action.once(_readings, requester, on_behalf_of, declared, risk)


def _readings(
    action: Action, requester: str, on_behalf_of: str | None, declared: Tool, risk: Risk | None
) -> list[Json]:
    facts: Json = {
        "tool": action.tool,
        "requester": requester,
        "on_behalf_of": on_behalf_of or "",
        "effect": declared.effect or "unknown",
        "reversible": declared.is_reversible,
        "sensitivity": declared.sensitivity,
    }
    # None stands for a path that cannot be read, which the requester's `target` cannot make up for.
    if (target := target_of(declared, action)) is not None:
        facts["target"] = target
    readings = args_readings(action.args, declared.amount_args)
    for reading in readings:
        reading |= facts
        if is_number(amount := reading["args"].get(declared.amount_arg)):
            reading["amount"] = amount
    if action.target and action.target != target:
        readings += [reading | {"target": action.target} for reading in readings]
    if risk:
        raised = _raised(declared, risk)
        graver = {"reversible": raised.is_reversible, "sensitivity": raised.sensitivity}
        if not graver.items() <= facts.items():
            readings += [reading | graver for reading in readings]
    return readings


def _matches(rules: Sequence[Rule], readings: list[Json], tool: Tool, action: Action) -> tuple[list[_Match], list[str]]:
    """The rules that match, and why any allow rule that holds does not."""
    # A missing target is left unknown for an allow rule, or `target != "prod"` would allow whoever does not say.
    known = [dict(facts) for facts in readings]
    for facts in known:
        if facts.get("target") == "":
            del facts["target"]
    command_arg = command_arg_of(tool, action)
    matches: list[_Match] = []
    remarks = []
    for rule in rules:
        if rule.then != "allow":
            if objection := _objection(rule, readings, command_arg):
                matches.append(objection)
        elif _is_sure(rule, known):
            if remark := shortfall(rule, known, tool, action):
                remarks.append(remark)
            else:
                matches.append(_Match(rule, "allow", f"Rule: {rule.name}"))
    return matches, remarks


def _objection(rule: Rule, readings: list[Json], command_arg: str | None) -> _Match | None:
    results = set(map(rule.when.holds, readings))
    if True in results:
        return _Match(rule, rule.then, f"Rule: {rule.name}")
    if None in results:
        return _Match(rule, rule.then, f"Rule: {rule.name} (it could not be evaluated, which counts as a match)")
    if command_arg and command_arg in rule.when.source:
        commands = commands_in(readings[0]["args"][command_arg])
        if any(rule.when.holds(with_arg(facts, command_arg, text)) for facts in readings for text in commands):
            return _Match(rule, "ask", f"Rule: {rule.name} (for a part of its command line)")
    return None


def _path_findings(
    config: Config, readings: list[Json], tool: Tool, action: Action, risks: Sequence[str], matches: Sequence[_Match]
) -> list[tuple[Rule, Finding]]:
    path_rules = [(rule, tests) for rule in config.rules if rule.then != "allow" and (tests := path_rule(rule.when))]
    if not path_rules:
        return []
    touched, workspace = touched_by(tool, action, config.learning.prefixes), resolve(action.workspace or "/", None)
    is_let_through = not risks or any(match.verdict == "allow" for match in matches)
    # An operator who lets one tool through has told it apart from `read_file`. A shell stands in for any tool.
    as_file_tools = bool(tool.command_arg) or not (is_let_through or action.tool in BUILT_IN_TOOLS)
    return [(rule, tests.find(touched, readings, workspace, as_file_tools=as_file_tools)) for rule, tests in path_rules]


def _is_sure(rule: Rule, readings: Iterable[Json]) -> bool:
    return all(map(rule.when.holds, readings))


def _opens_live_shell(tool: Tool, action: Action) -> bool:
    if not (tool.command_arg and isinstance(line := action.args.get(tool.command_arg), str)):
        return False
    from sayso_gate.rules.learning.shell.live import opens_live_shell  # the shell's tables load with the first command

    return opens_live_shell(line)


def _risks(tool: Tool, action: Action) -> tuple[str, ...]:
    """Why an action asks when no rule speaks. Empty only for a low-risk read."""
    harmless = tool.effect == "read" and tool.sensitivity == "low"
    risks = (
        not harmless and _WHY_BY_EFFECT[tool.effect],
        # Any other command asks as it is, and has these among its dangers.
        harmless and tool.command_arg and leaves_sandbox(action.args) and Danger.LEAVES_SANDBOX.line,
        harmless and _opens_live_shell(tool, action) and Danger.OPENS_LIVE_SHELL.line,
        tool.reversible is False and "It cannot be undone",
        tool.sensitivity == "high" and "Its data is highly sensitive",
        tool.amount_arg and tool.amount_in(action.args) is None and "Its amount is missing or not a number",
        (harmless or tool.path_arg) and target_risk(tool, action),
        harmless and FOUND_ON_DISK in action.preconditions and "The requester found a problem with its path",
        tool.release and "It releases a credential",
    )
    return cast("tuple[str, ...]", tuple(filter(None, risks)))
