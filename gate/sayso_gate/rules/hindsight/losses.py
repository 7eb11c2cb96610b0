"""Whether policy's verdict on a past call rests on something that history has lost."""

from collections.abc import Iterator
from typing import get_args

from msgspec.structs import replace

from sayso_gate.model.json import Json
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.conditions import Condition
from sayso_gate.rules.config.policy import Rule, Tool, Verdict
from sayso_gate.rules.hindsight.past import PastCall, Unknown
from sayso_gate.rules.masking.history import NOT_KEPT
from sayso_gate.rules.params import misfits, unfit
from sayso_gate.rules.policy.allowing import command_arg_of
from sayso_gate.rules.policy.assess import Assessment, assess_new, declared_tool, readings_of
from sayso_gate.rules.policy.path_rules import path_rule
from sayso_gate.rules.policy.targets import looks_like_path
from sayso_gate.rules.policy.touched import Touched, is_path, touched_by

_STRICTNESS = get_args(Verdict).index
_ANY_PATHS = Touched(read=["/"], written=["/"], is_complete=False)


def assess_past(config: Config, call: PastCall, *, for_people: bool = True) -> Assessment:
    """As `assess_new`. Raises `Unknown` if what is lost could change the result."""
    if call.lacks(call.action.tool):
        raise Unknown("History did not keep the name of its tool")
    assessment = assess_new(config, call.requester, call.action, call.on_behalf_of, call.risk, for_people=for_people)
    if assessment.verdict != "deny" and (why := _misfit(call, assessment.tool)):
        return replace(assessment, verdict="deny", reasons=(why,), rule=None, cause="bad_args")
    has_gaps = call.conceals or call.lacks_risk or call.lacks_person
    if not has_gaps or assessment.cause in ("no_requester", "credential_not_allowed"):
        return assessment

    tool, readings = facts_of(config, call)
    winner = next((rule for rule in config.rules if rule.name == assessment.rule), None)
    for rule in config.rules:
        can_matter = not winner or rule is winner or _could_outrank(rule, winner, assessment.verdict)
        if can_matter and (lost := next(_lost_to_rule(config, rule, call, tool, readings), None)):
            raise Unknown(f"The rule {rule.name} needs {lost}, which history did not keep")
    if not winner and (lost := next(_lost_to_default(config, call, assessment.tool), None)):
        raise Unknown(f"Whether it is a low-risk read depends on {lost}, which history did not keep")
    if assessment.verdict == "ask" or assessment.cause == "unknown_on_behalf_of":
        require_person(config, call, assessment.route)
    return assessment


def require_person(config: Config, call: PastCall, route: str) -> None:
    if call.lacks_person and not config.route(route).self_approval:
        raise Unknown(f"The route {route} needs on_behalf_of, which history did not keep")


def facts_of(config: Config, call: PastCall) -> tuple[Tool, list[Json]]:
    tool = declared_tool(config, call.requester, call.action.tool, call.risk)
    return tool, readings_of(call.requester, call.action, call.on_behalf_of, tool, call.risk)


def lost_to(condition: Condition, call: PastCall, tool: Tool, readings: list[Json]) -> str | None:
    """What the condition needs and history has lost. None if the rest settles it."""
    source, lost = call.without_gaps(condition.source, tool)
    for facts in readings if lost else ():
        # The two differ where a note stands for an amount, which fails all of `args`.
        result = condition.holds(facts)
        if result is None or result is not condition.value_of(source, facts):
            return lost[0]
    return None


def _misfit(call: PastCall, tool: Tool) -> str | None:
    """Why the gate would refuse the call's arguments. Raises `Unknown` if that turns on what is lost."""
    if tool.params is None:
        return None
    args = call.action.args
    found = dict(misfits(tool.params, args))
    sure = {
        name: cause
        for name, cause in found.items()
        if not (call.lacks([name]) or call.lacks_arg(name, only_presence=name not in tool.params))
    }
    if sure:
        return unfit(sure)
    if found or (call.conceals and NOT_KEPT in args.values()):
        raise Unknown("The tool's params need arguments that history did not keep")
    return None


def _could_outrank(rule: Rule, winner: Rule, verdict: Verdict) -> bool:
    """A second rule that asks may bring another route. A second that allows or denies changes nothing."""
    reached = min(winner.then, verdict, key=_STRICTNESS)
    return _STRICTNESS(rule.then) > _STRICTNESS(reached) or rule.then == reached == "ask"


def _lost_to_rule(config: Config, rule: Rule, call: PastCall, tool: Tool, readings: list[Json]) -> Iterator[str]:
    if lost := lost_to(rule.when, call, tool, readings):
        yield lost
    holds = any(map(rule.when.holds, readings))
    if rule.then == "allow" and holds:  # it may yet cover only a part of the action
        arg = command_arg_of(tool, call.action)
        if arg and arg in rule.when.source and call.lacks_arg(arg):
            yield f"args.{arg}"
        if call.lacks_target(tool):
            yield "its target"
    elif rule.then != "allow" and not holds and (tests := path_rule(rule.when)):
        is_about_paths = tests.find(_ANY_PATHS, readings, "/", as_file_tools=True).may_hold
        if is_about_paths:
            yield from _lost_paths(config, call, tool, is_relative=tests.is_relative)


def _lost_paths(config: Config, call: PastCall, tool: Tool, *, is_relative: bool) -> Iterator[str]:
    """What may have named a path. `is_relative`: the rule takes paths from the workspace."""
    action = call.action
    if call.lacks_target(tool):
        yield "its target"
    if tool.command_arg:
        args = [tool.command_arg, "cwd"]
    else:  # beside a declared path only its name makes an argument a path
        args = [arg for arg in action.args if not tool.path_arg or is_path(tool, arg, "")]
    yield from (f"args.{arg}" for arg in args if call.lacks_arg(arg))
    if call.lacks_workspace:
        touched = touched_by(tool, action, config.learning.prefixes)
        paths = (*touched.read, *touched.written, *touched.beneath, *touched.guessed)
        if any(is_relative or not path.startswith(("/", "~")) for path in paths):
            yield "its workspace"


def _lost_to_default(config: Config, call: PastCall, tool: Tool) -> Iterator[str]:
    """With no rule to speak, anything but a read of low sensitivity asks, whatever its arguments."""
    action = call.action
    may_be_annotated = config.requesters[call.requester].trust_annotations and action.tool not in config.all_tools
    is_harmless = tool.effect == "read" and tool.sensitivity == "low" and not tool.release
    if call.lacks_risk and (is_harmless or may_be_annotated):
        yield "the requester's view of its risk"
    if not is_harmless:
        return
    if call.lacks_target(tool):
        yield "its target"
    yield from (f"args.{arg}" for arg in (tool.amount_arg, tool.command_arg) if arg and call.lacks_arg(arg))
    if call.lacks_workspace and (tool.path_arg or looks_like_path(action.target or "")):
        yield "its workspace"
