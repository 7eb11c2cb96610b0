"""An action as the learner sees it: its patterns, under the keys where their entries are kept."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from msgspec import structs

from sayso.digest import canonical
from sayso.disk import all_beneath
from sayso_gate.model.action import Action
from sayso_gate.model.disk_checks import GitRead
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EntryKind, PatternEntry
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.learning.classify import cover
from sayso_gate.rules.learning.patterns import (
    ALL_SHELL_READERS,
    THRESHOLDS,
    Coverage,
    Family,
    Pattern,
    Threshold,
    Unlearnable,
)
from sayso_gate.rules.policy.assess import Assessment, amount_of
from sayso_gate.rules.policy.paths import project_of
from sayso_gate.rules.policy.targets import target_of

RUN_GRANT = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class ScopedPattern:
    """A pattern for one requester in one workspace."""

    key: bytes
    pattern: Pattern
    threshold: Threshold


@dataclass(frozen=True, slots=True)
class PatternMatch:
    tool: str
    requester: str
    workspace: str | None
    coverage: Coverage
    patterns: tuple[ScopedPattern, ...]  # each must be unlocked
    all_readers: ScopedPattern | None  # unlocks the shell readers among them at once
    amount: float | None
    action_key: bytes  # recorded when this very action is refused
    switch_keys: tuple[bytes, ...]  # recorded by someone who wants to be asked, always, for this tool or a pattern
    gap: str | None = None  # why the rest of a shell line always asks, if only the readers in it are the patterns

    @property
    def counted(self) -> tuple[ScopedPattern, ...]:
        return (*self.patterns, self.all_readers) if self.all_readers else self.patterns

    @property
    def keys(self) -> list[bytes]:
        return [self.action_key, *self.switch_keys, *(scoped.key for scoped in self.counted)]

    def unchecked(self) -> "PatternMatch":
        """For a requester that checks the relied-on paths and globs at most, and makes no `disk_checks`."""
        coverage = self.coverage
        if coverage.needs_checks:
            return replace(self, gap=self.gap or "only a look at the requester's disk can tell what it reads")
        # What Git would print is most likely in the working tree too.
        shown = ((read.folder, path) for read in coverage.checks.git for path in _limits_of(read))
        globs = dict.fromkeys([*coverage.globs, *(all_beneath(folder, path) for folder, path in shown)])
        return replace(self, coverage=replace(coverage, globs=tuple(globs)))

    def entries(self, kind: EntryKind, reviewer: str, request_id: str, now: datetime) -> list[PatternEntry]:
        """What one decision teaches."""
        if self.gap and kind is not EntryKind.APPROVED:  # a yes accepts every part of a line; a no names none
            return []
        entries = [self._mark(scoped, kind, reviewer, request_id, now) for scoped in self.counted]
        if kind is not EntryKind.APPROVED:
            entries.append(
                PatternEntry(key=self.action_key, kind=kind, at=now, reviewer=reviewer, name="", request_id=request_id)
            )
        return entries

    def grants(
        self, keys: Keys, reviewer: str, request_id: str, now: datetime, workflow: str | None
    ) -> list[PatternEntry]:
        """For an hour of one workflow or, with none, until revoked."""
        until = now + RUN_GRANT if workflow else None
        grants = (
            self._mark(scoped, EntryKind.GRANTED, reviewer, request_id, now, workflow, until)
            for scoped in self.patterns
        )
        return [structs.replace(grant, signature=grant_signature(keys, grant)) for grant in grants]

    def _mark(
        self,
        scoped: ScopedPattern,
        kind: EntryKind,
        reviewer: str,
        request_id: str,
        now: datetime,
        workflow: str | None = None,
        until: datetime | None = None,
    ) -> PatternEntry:
        return PatternEntry(
            key=scoped.key,
            kind=kind,
            at=now,
            reviewer=reviewer,
            name=scoped.pattern.name,
            family=scoped.pattern.family,
            tool=self.tool,
            requester=self.requester,
            workspace=self.workspace,
            request_id=request_id,
            amount=self.amount,
            workflow=workflow,
            until=until,
        )


def match_patterns(config: Config, keys: Keys, requester: str, assessment: Assessment, action: Action) -> PatternMatch:
    """Raises `Unlearnable` for an action that must always ask, and can teach nothing."""
    try:
        coverage, gap = cover(config, assessment, action), None
    except Unlearnable as why:
        if not why.readers:
            raise
        coverage, gap = Coverage(why.readers), str(why)
    tool, name, workspace = assessment.tool, action.tool, project_of(action)

    def scoped(pattern: Pattern) -> ScopedPattern:
        key = pattern_key(keys, requester, workspace, name, pattern)
        return ScopedPattern(key, pattern, threshold_of(tool, pattern.family))

    reads = any(pattern.family is Family.SHELL_READER for pattern in coverage.patterns)
    amount = amount_of(tool, action.args) if tool.learn_by else None
    return PatternMatch(
        tool=name,
        requester=requester,
        workspace=workspace,
        coverage=coverage,
        patterns=tuple(map(scoped, dict.fromkeys(coverage.patterns))),
        all_readers=scoped(ALL_SHELL_READERS) if reads else None,
        amount=None if amount is None else abs(amount),
        action_key=keys.lookup_hash("refused action", requester, workspace, name, _essence(tool, action)),
        switch_keys=switch_keys(keys, name, coverage.patterns),
        gap=gap,
    )


def _limits_of(read: GitRead) -> tuple[str, ...]:
    if read.shows == "objects":
        return ()
    return read.paths or ((".",) if set(read.revisions) <= {"HEAD"} else read.revisions)


def _essence(tool: Tool, action: Action) -> bytes:
    """What makes it this action: a new description, timeout or spelling of its path does not make it another."""
    if tool.command_arg:
        return canonical(action.args[tool.command_arg].split())
    return canonical(action.args | ({tool.path_arg: target_of(tool, action)} if tool.path_arg else {}))


def pattern_key(keys: Keys, requester: str, workspace: str | None, tool: str, pattern: Pattern) -> bytes:
    return keys.lookup_hash("pattern", requester, workspace, tool, pattern.family, pattern.name, pattern.identity)


def switch_key(keys: Keys, tool: str | None) -> bytes:
    """Where "always ask" is recorded: for one tool or pattern, by its name, or for all."""
    return keys.lookup_hash("always ask", tool)


def switch_keys(keys: Keys, tool: str, patterns: Iterable[Pattern]) -> tuple[bytes, ...]:
    """Every "always ask" that binds an action with these patterns."""
    names = dict.fromkeys([None, tool, *(name for pattern in patterns for name in pattern.switch_names)])
    return tuple(switch_key(keys, name) for name in names)


def threshold_of(tool: Tool, family: Family) -> Threshold:
    default = THRESHOLDS[family]
    decisions = tool.learn_after or default.decisions
    if family is Family.ALL_SHELL_READERS:  # the shortcut never becomes shorter than its default
        decisions = max(decisions, default.decisions)
    return Threshold(decisions, tool.learn_rate) if tool.learn_rate else replace(default, decisions=decisions)


def grant_signature(keys: Keys, grant: PatternEntry) -> bytes:
    return keys.lookup_hash("grant", grant.key, grant.reviewer, grant.workflow, grant.until, grant.amount)
