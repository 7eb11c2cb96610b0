"""A pattern known only from its entries, judged as an action made of it alone would be under today's configuration."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from sayso_gate.model.json import to_json
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import Entries, EntryKind, PatternEntry
from sayso_gate.model.request import Brief
from sayso_gate.rules.config import Config
from sayso_gate.rules.learning.classify import high_risk, with_usual_grant
from sayso_gate.rules.learning.judge import Judge, tally
from sayso_gate.rules.learning.matching import PatternMatch, ScopedPattern, pattern_key, switch_keys, threshold_of
from sayso_gate.rules.learning.names import is_still_learnable
from sayso_gate.rules.learning.patterns import ALL_SHELL_READERS, COMMANDS, Coverage, Family, Pattern
from sayso_gate.rules.policy.assess import Assessment

_SURE_TO_STOP = {("ask", True), ("deny", True)}
_EFFECTS = {Family.READ: "read", Family.FILE_WRITE: "write", Family.REVERSIBLE_WRITE: "write", Family.UNDECLARED: None}


@dataclass(frozen=True)
class RecordedPattern:
    config: Config
    keys: Keys
    entry: PatternEntry  # any of its entries

    @cached_property
    def matched(self) -> PatternMatch:
        entry, tool, requester = self.entry, self.entry.tool or "", self.entry.requester or ""

        def scoped(key: bytes, pattern: Pattern) -> ScopedPattern:
            grant_key = (
                pattern_key(self.keys, requester, entry.workspace, tool, pattern.grant.on) if pattern.grant else None
            )
            return ScopedPattern(key, pattern, threshold_of(self.config.tool(tool), pattern.family), grant_key)

        pattern = with_usual_grant(Pattern(Family(entry.family or ""), entry.name), self.config.tool(tool))
        all_readers = None
        if pattern.family is Family.SHELL_READER:
            key = pattern_key(self.keys, requester, entry.workspace, tool, ALL_SHELL_READERS)
            all_readers = scoped(key, ALL_SHELL_READERS)
        return PatternMatch(
            tool=tool,
            requester=requester,
            workspace=entry.workspace,
            coverage=Coverage((pattern,)),
            patterns=(scoped(entry.key, pattern),),
            all_readers=all_readers,
            amount=None,
            action_key=b"",
            switch_keys=switch_keys(self.keys, tool, [pattern]),
        )

    @property
    def scoped(self) -> ScopedPattern:
        return self.matched.patterns[0]

    @property
    def command(self) -> str | None:
        return self.entry.name if self.entry.family in COMMANDS else None

    @property
    def is_all_readers(self) -> bool:
        return self.entry.family == Family.ALL_SHELL_READERS

    @property
    def depends_on_arguments(self) -> bool:
        """Whether its name leaves something out, so that other patterns in the same place may have that name too."""
        place = self.matched
        return self.entry.key != pattern_key(
            self.keys, place.requester, place.workspace, place.tool, self.scoped.pattern
        )

    def arguments_in(self, brief: Brief) -> str:
        """What tells it from its namesakes, as far as history keeps a request that it matched."""
        tool = self.config.tool(brief.tool)
        names = [tool.command_arg] if tool.command_arg else tool.learn_by or brief.args
        shown = [f"{name}: {to_json(brief.args[name])}" for name in names if name in brief.args]
        return ", ".join([*shown, *([f"on {brief.target}"] if brief.target else [])])

    def reader(self, name: str) -> "RecordedPattern":
        """A shell reader in the same place, which need not have entries of its own."""
        reader, place = Pattern(Family.SHELL_READER, name), self.matched
        key = pattern_key(self.keys, place.requester, place.workspace, place.tool, reader)
        return RecordedPattern(self.config, self.keys, replace(self.entry, key=key, name=name, family=reader.family))

    def is_part_of(self, key: bytes) -> bool:
        """Whether `key` is its own, or that of "every known shell reader" in its place."""
        return any(scoped.key == key for scoped in self.matched.counted)

    def judge(self, entries: Entries, reviewer: str, now: datetime, workflow: str | None = None) -> Judge:
        return Judge(self.matched, entries, [reviewer] if reviewer in self._unlockers else [], workflow, self.keys, now)

    def is_in_force(self, grant: PatternEntry, entries: Entries, now: datetime) -> bool:
        record = tally(entries.get(grant.key, ()), grant.reviewer, now)
        return self.judge(entries, grant.reviewer, now, grant.workflow).stands(grant, record)

    def passes_on(self, entries: Entries, now: datetime) -> list[str]:
        """The reviewers whose record or grant lets it pass, in at least one workflow."""
        granted = {entry.workflow for entry in entries.get(self.entry.key, ()) if entry.kind is EntryKind.GRANTED}
        return [
            name
            for name in self._unlockers
            if any(self.judge(entries, name, now, workflow).justifications() for workflow in {None, *granted})
        ]

    @cached_property
    def _unlockers(self) -> list[str]:
        """The first stage of the requester's route, unless the configuration keeps the pattern from being learned."""
        config, name, requester = self.config, self.matched.tool, self.matched.requester
        tool, family = config.tool(name), self.scoped.pattern.family
        if requester not in config.requesters or not (config.learning.enabled and tool.learn):
            return []
        if family is Family.SHELL_WRITE and not is_still_learnable(config, self.entry.name):
            return []
        route = config.requesters[requester].route
        if family is Family.PROJECT:  # it spans tools, each of which has its own rules
            return [] if config.route(route).quorum > 1 else config.route(route).voters(0)
        if family is Family.ANNOTATED_READ:
            is_as_learned = config.requesters[requester].trust_annotations and name not in config.all_tools
        else:
            is_as_learned = tool.effect == _EFFECTS[family] if family in _EFFECTS else bool(tool.command_arg)
        is_ruled = _rules_on(config, name, requester, self.command) & _SURE_TO_STOP
        if not is_as_learned or is_ruled or high_risk(config, Assessment("ask", tool, route, ())):
            return []
        return config.route(route).voters(0)


def may_allow(config: Config, name: str, requester: str | None = None, command: str | None = None) -> bool:
    """Whether policy itself may let calls of a tool, or one command of it, through. No control of learning binds it."""
    tool, rules = config.tool(name), _rules_on(config, name, requester, command)
    if rules & _SURE_TO_STOP:
        return False
    is_harmless = tool.effect == "read" and tool.sensitivity == "low"
    return is_harmless or bool(rules & {("allow", True), ("allow", None)})


def _rules_on(config: Config, name: str, requester: str | None, command: str | None) -> set[tuple[str, bool | None]]:
    """Each rule's verdict with whether it holds, which is None where that depends on the rest of a call."""
    tool = config.tool(name)
    facts = {
        "tool": name,
        "requester": requester,
        "effect": tool.effect or "unknown",
        "reversible": tool.is_reversible,
        "sensitivity": tool.sensitivity,
        "args": {tool.command_arg: command} if command and tool.command_arg else None,
    }
    known = {fact: value for fact, value in facts.items() if value is not None}
    return {(rule.then, rule.when.holds(known)) for rule in config.rules}
