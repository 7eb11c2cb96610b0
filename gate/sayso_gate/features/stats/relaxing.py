"""Suggests how a tool that people never refuse could ask less.

It never suggests an allow rule, so every path is still checked.
"""

import json
import re

from sayso_gate.features.stats.model import Relaxable
from sayso_gate.model.action import Action
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.learning.classify import high_risk
from sayso_gate.rules.policy.assess import assess
from sayso_storage.stats import UnrefusedTool

LEAST_APPROVALS = 20


def relaxable(config: Config, unrefused: UnrefusedTool) -> Relaxable | None:
    """`unrefused` was not high-risk when it was decided. It must not be by today's policy either."""
    # History keeps no whole arguments. A rule that needs them cannot be evaluated, which counts as high risk.
    action = Action(unrefused.tool, {})
    today = [assess(config, requester, action) for requester in unrefused.requesters]
    if any(assessment.verdict != "ask" or high_risk(config, assessment) for assessment in today):
        return None
    change = _change(config, config.tool(unrefused.tool))
    if change is None:
        return None
    name = unrefused.tool if re.fullmatch(r"[\w-]+", unrefused.tool, re.ASCII) else json.dumps(unrefused.tool)
    return Relaxable(unrefused.tool, unrefused.approved, f"Under [tools.{name}], {change}.")


def _change(config: Config, tool: Tool) -> str | None:
    if tool.command_arg or tool.effect == "execute":  # the commands so far say nothing about the next
        return None
    if tool.effect is None:
        return "declare its effect, so that the gate can tell whether it is safe to learn"
    if tool.effect == "read":
        lower = 'set sensitivity = "low" if nothing that it reads is private; calls with a plain target then pass'
        return None if tool.sensitivity == "low" else lower
    if not config.learning.enabled:
        return None
    if not tool.learn:
        return "set learn = true"
    if tool.path_arg or tool.learn_by:
        return None
    return "set learn_by to the arguments that matter, so that the others may vary"
