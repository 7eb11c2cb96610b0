"""`sayso policy`: try a configuration's policy, with no running gate.

The gate is imported inside the functions, so that `sayso --help` does not load it.
"""

import json
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sayso_bot.channels.cards.limits import outcome
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.operator import config_file, config_option, load_policy
from sayso_bot.cli.pairs import split_pairs, typed
from sayso_bot.cli.policy_diff import diff
from sayso_bot.cli.replay import replay
from sayso_bot.cli.terminal import Failure, json_option
from sayso_gate.model.amounts import plain_digits
from sayso_gate.model.plural import plural
from sayso_gate.model.spans import span_in_words

if TYPE_CHECKING:
    from sayso_gate.model.action import Action
    from sayso_gate.model.charge import Charge
    from sayso_gate.rules.config import Config
    from sayso_gate.rules.policy.assess import Assessment


@click.group()
def policy() -> None:
    """Check the policy, or try it on an action, a trace or history."""


policy.add_command(diff)
policy.add_command(replay)


@policy.command()
@config_option
def check(config_path: Path | None) -> None:
    """Report mistakes in the configuration.

    It also warns of rules and limits that will surprise. Only mistakes make it fail, and it needs none of the secrets.
    """
    from sayso_gate.rules.config.load import with_places
    from sayso_gate.rules.masking.policy import conceals_secret
    from sayso_gate.rules.policy.surprises import find_surprises

    path = config_file(config_path)
    config = load_policy(path).with_implied_requester()
    warnings = list(with_places(path, path.read_text("utf-8-sig"), find_surprises(config)))
    for warning in warnings:
        click.echo(f"Warning: {visible_line(warning)}", err=True)
    limits = f"{plural(len(config.limits), 'limit')}, " if config.limits else ""
    counts = f"{plural(len(config.rules), 'rule')}, {limits}{plural(len(warnings), 'warning')}"
    name = "named in the trail by a keyed hash" if conceals_secret(config) else config.policy_hash
    click.echo(f"Valid: {counts}. The policy is {name}.")


@policy.command()
@click.argument("tool")
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@config_option
@click.option("--requester", metavar="NAME", help="Who asks. Needed if the configuration has several.")
@click.option("--on-behalf-of", metavar="NAME", help="The person for whom it asks.")
@click.option("--target", help="What it acts on, such as a host or an environment.")
@click.option("--workspace", metavar="FOLDER", help="The requester's folder, as an absolute path.")
@json_option
def explain(
    tool: str,
    pairs: tuple[str, ...],
    config_path: Path | None,
    requester: str | None,
    on_behalf_of: str | None,
    target: str | None,
    workspace: str | None,
    as_json: bool,
) -> None:
    """Show how an action would be treated, and why.

    TOOL is a tool's name, or a whole action as JSON. A VALUE is read as JSON if it is JSON, and else as text.
    """
    from sayso_gate.model.errors import Invalid
    from sayso_gate.rules.params import require_fit
    from sayso_gate.rules.policy.assess import assess_new
    from sayso_gate.rules.policy.limits import charges_of
    from sayso_gate.rules.transitions.limits import limited

    config = load_policy(config_file(config_path)).with_implied_requester()
    action = _read_action(tool, pairs, target=target, workspace=workspace)
    requester = _requester(config, requester)
    try:
        require_fit(config.tool(action.tool).params, action.args)
    except Invalid as refusal:
        raise Failure(str(refusal)) from None
    for_learning = assessment = assess_new(config, requester, action, on_behalf_of)
    if assessment.verdict == "ask" and assessment.may_reach_ruled:  # people get it on the route of that rule
        unchecked = assess_new(config, requester, action, on_behalf_of, for_people=True)
        assessment = unchecked if unchecked.route != assessment.route else assessment
    charges = charges_of(config, requester, action, on_behalf_of)
    over = [charge for charge in charges if not charge.fits(Decimal(0))]  # whatever the totals are
    assessment = limited(config, assessment, over)
    route = assessment.route if assessment.verdict == "ask" else None
    facts = {
        "verdict": assessment.verdict,
        "route": route,
        "quorum": route and config.route(route).quorum,
        "rule": assessment.rule,
    }
    learning = _prospects(config, requester, for_learning, action) if route and not over else []
    limits = [_in_words(charge) for charge in charges]
    if as_json:
        click.echo(json.dumps(facts | {"reasons": assessment.reasons, "limits": limits, "learning": learning}))
        return
    lists = {"reason": assessment.reasons, "limit": limits, "learning": learning}
    for label, value in (*facts.items(), *((label, line) for label, lines in lists.items() for line in lines)):
        if value:
            click.echo(f"{label:<9}{visible_line(str(value))}")


def _in_words(charge: "Charge") -> str:
    whose = f" for {charge.per}" if charge.per else ""
    bound = f"at most {plain_digits(charge.max)} in the last {span_in_words(charge.window)}{whose}"
    result = outcome(charge.then, charge.route)
    if charge.amount is None or charge.per is None:
        unread = "amount" if charge.amount is None else "`per` value"
        return f"{charge.limit}: {bound}. Its {unread} is missing, negative or unreadable, so it {result}"
    when = "Over that," if charge.fits(Decimal(0)) else "That alone is over, so"
    return f"{charge.limit}: {bound}. This adds {plain_digits(charge.amount)}. {when} it {result}"


def _prospects(config: "Config", requester: str, assessment: "Assessment", action: "Action") -> list[str]:
    """What it would take for each of the action's patterns to stop asking, or why nothing will do."""
    from sayso_gate.rules.learning.classify import cover
    from sayso_gate.rules.learning.matching import threshold_of
    from sayso_gate.rules.learning.patterns import ONLY_BY_STANDING_GRANT, TRUST, Family, Unlearnable

    try:
        patterns = cover(config, requester, assessment, action).patterns
    except Unlearnable as why:
        return [f"Never: {why}"]
    lines = []
    for pattern in dict.fromkeys(patterns):
        threshold = threshold_of(assessment.tool, pattern.family)
        way = {
            Family.TEST_RUNNER: 'only by "Allow for this run"',
            Family.UNDECLARED: f'only by "Always allow this", which is offered after {threshold}',
        }.get(pattern.family, f"after {threshold}")
        if pattern.grant:
            button = '"Trust this project"' if pattern.grant == TRUST else '"Always allow"'
            way = f"only by {button}" if pattern.family in ONLY_BY_STANDING_GRANT else f"{way}, or by {button}"
        lines.append(f"{pattern.name}: {way}")
    return lines


def _requester(config: "Config", named: str | None) -> str:
    candidates = [name for name in config.requesters if named in (None, name)]
    if len(candidates) != 1:
        raise Failure(f"Name one of these with --requester: {', '.join(config.requesters)}.")
    return candidates[0]


def _read_action(tool: str, pairs: tuple[str, ...], **options: str | None) -> "Action":
    """Held to the same limits as an action sent to the API."""
    from sayso_gate.api.body import as_model
    from sayso_gate.model.action import Action
    from sayso_gate.model.errors import Refusal
    from sayso_gate.model.json import parse_json

    is_json = tool.lstrip().startswith("{")
    if is_json and pairs:
        raise click.UsageError("Give a tool with NAME=VALUE pairs, or a JSON action, but not both.")
    written = tool if is_json else json.dumps({"tool": tool, "args": typed(split_pairs(pairs), None)})
    try:
        action: dict[str, Any] = parse_json(written.encode(errors="surrogateescape"))
        action |= {name: value for name, value in options.items() if value is not None}
        return as_model(action, Action)
    except Refusal as refusal:
        raise Failure(f"The gate would refuse this action. {refusal}") from None
