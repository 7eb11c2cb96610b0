"""Screening: whether a rule objects to a call that is otherwise left to its coding agent's sandbox and prompts."""

from msgspec import Struct

from sayso_gate.model.action import Action
from sayso_gate.model.disk_checks import DiskChecks
from sayso_gate.rules.config import Config
from sayso_gate.rules.learning.classify import cover, reach_of_read
from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.params import require_fit
from sayso_gate.rules.policy.assess import assess
from sayso_gate.rules.policy.limits import charges_of


class Screening(Struct, frozen=True, omit_defaults=True):
    """It approves nothing. Unless it is `clear`, and the requester's disk bears that out, make a request."""

    clear: bool
    relied_on_paths: tuple[str, ...] = ()
    relied_on_globs: tuple[str, ...] = ()
    disk_checks: DiskChecks | None = None


def screen(config: Config, requester: str, action: Action) -> Screening:
    require_fit(config.tool(action.tool).params, action.args)
    if charges_of(config, requester, action):  # only a claim is charged, so a limit can count nothing but requests
        return Screening(clear=False)
    assessment = assess(config, requester, action)
    if assessment.verdict == "deny" or assessment.rule:
        return Screening(clear=assessment.verdict == "allow")
    if not (assessment.ruled_paths or assessment.may_reach_ruled):
        return Screening(clear=True)
    # A link, a wildcard or a search may lead to a path under a rule, and only the disk can tell.
    try:
        reach = cover(config, requester, assessment, action)
    except Unlearnable:
        if assessment.may_reach_ruled:
            return Screening(clear=False)
        reach = reach_of_read(assessment, action)
    checks = DiskChecks(git=reach.checks.git, ruled=reach.checks.ruled, filters=reach.checks.filters)
    return Screening(True, reach.paths, reach.globs, checks)
