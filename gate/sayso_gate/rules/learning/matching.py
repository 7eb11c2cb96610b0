"""An action as the learner sees it: its patterns, under the keys where their entries are kept."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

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
    ONLY_BY_STANDING_GRANT,
    THRESHOLDS,
    TRUST,
    Coverage,
    Family,
    Pattern,
    Threshold,
    Unlearnable,
)
from sayso_gate.rules.policy.assess import Assessment
from sayso_gate.rules.policy.paths import project_of
from sayso_gate.rules.policy.targets import target_of


class ScopedPattern(Struct, frozen=True):
    """A pattern for one requester in one workspace."""

    key: bytes
    pattern: Pattern
    threshold: Threshold
    grant_key: bytes | None = None  # where the standing grant that would cover it is kept


class PatternMatch(Struct, frozen=True):
    tool: str
    requester: str
    workspace: str | None
    coverage: Coverage
    patterns: tuple[ScopedPattern, ...]  # each must be unlocked
    all_readers: ScopedPattern | None  # unlocks the shell readers among them at once
    amount: Decimal | None
    action_key: bytes  # recorded when this very action is refused
    switch_keys: tuple[bytes, ...]  # recorded by someone who wants to be asked, always, for this tool or a pattern
    gap: str | None = None  # why the rest of a shell line always asks, if the patterns cover only some of it

    @property
    def counted(self) -> tuple[ScopedPattern, ...]:
        return (*self.patterns, self.all_readers) if self.all_readers else self.patterns

    @property
    def keys(self) -> list[bytes]:
        grants = (scoped.grant_key for scoped in self.patterns if scoped.grant_key)
        return [self.action_key, *self.switch_keys, *(scoped.key for scoped in self.counted), *grants]

    def unchecked(self) -> "PatternMatch":
        """For a requester that checks the relied-on paths and globs at most, and makes no `disk_checks`."""
        coverage = self.coverage
        if coverage.needs_checks:
            return replace(self, gap=self.gap or "only a look at the requester's disk can tell what it reaches")
        if not coverage.checks.git:
            return self
        # What Git would print is most likely in the working tree too.
        shown = ((read.folder, path) for read in coverage.checks.git for path in _limits_of(read))
        globs = dict.fromkeys([*coverage.globs, *(all_beneath(folder, path) for folder, path in shown)])
        return replace(self, coverage=replace(coverage, globs=tuple(globs)))

    def entries(self, kind: EntryKind, reviewer: str, request_id: str, now: datetime) -> list[PatternEntry]:
        """What one decision teaches."""
        taught = self.counted if kind is EntryKind.APPROVED else self._blamed()
        by_key = {scoped.key: scoped.pattern for scoped in taught}
        entries = [self.entry(key, pattern, kind, reviewer, request_id, now) for key, pattern in by_key.items()]
        if kind is not EntryKind.APPROVED and not self.gap:
            entries.append(
                PatternEntry(key=self.action_key, kind=kind, at=now, reviewer=reviewer, name="", request_id=request_id)
            )
        return entries

    def _blamed(self) -> Sequence[ScopedPattern]:
        """A yes accepts every part of a line. A no is about its gravest part, and names none if that is in doubt."""
        if self.gap:
            return [scoped for scoped in self.patterns if scoped.pattern.family is Family.NEVER]
        if not any(scoped.pattern.family in ONLY_BY_STANDING_GRANT for scoped in self.patterns):
            return self.counted
        gravest = [scoped for scoped in self.patterns if scoped.pattern.grant != TRUST] or [
            scoped for scoped in self.patterns if scoped.pattern.family is Family.NEW_BRANCH
        ]
        return gravest if len({scoped.key for scoped in gravest}) == 1 else ()

    def entry(
        self, key: bytes, pattern: Pattern, kind: EntryKind, reviewer: str, request_id: str, now: datetime
    ) -> PatternEntry:
        return PatternEntry(
            key=key,
            kind=kind,
            at=now,
            reviewer=reviewer,
            name=pattern.name,
            family=pattern.family,
            tool=None if pattern.family is Family.PROJECT else self.tool,
            requester=self.requester,
            workspace=self.workspace,
            request_id=request_id,
            amount=self.amount,
        )


def match_patterns(config: Config, keys: Keys, requester: str, assessment: Assessment, action: Action) -> PatternMatch:
    """Raises `Unlearnable` for an action that must always ask, and can teach nothing."""
    try:
        coverage, gap = cover(config, requester, assessment, action), None
    except Unlearnable as why:
        if not why.counted:
            raise
        coverage, gap = Coverage(why.counted), str(why)
    tool, name, workspace = assessment.tool, action.tool, project_of(action)

    def scoped(pattern: Pattern) -> ScopedPattern:
        key = pattern_key(keys, requester, workspace, name, pattern)
        grant_key = pattern_key(keys, requester, workspace, name, pattern.grant.on) if pattern.grant else None
        return ScopedPattern(key, pattern, threshold_of(tool, pattern.family), grant_key)

    reads = any(pattern.family is Family.SHELL_READER for pattern in coverage.patterns)
    amount = tool.amount_in(action.args) if tool.learn_by else None
    return PatternMatch(
        tool=name,
        requester=requester,
        workspace=workspace,
        coverage=coverage,
        patterns=tuple(map(scoped, dict.fromkeys(coverage.patterns))),
        all_readers=scoped(ALL_SHELL_READERS) if reads else None,
        amount=None if amount is None else amount.copy_abs(),
        action_key=keys.lookup_hash("refused action", requester, workspace, name, _essence(tool, action)),
        switch_keys=(
            *switch_keys(keys, name, coverage.patterns),
            *(switch_key(keys, other) for other in coverage.acts_as),
        ),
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
    """A project's trust spans its tools. A test runner has one record, whether or not its flags are known."""
    tool = "" if pattern.family is Family.PROJECT else tool
    family = Family.TEST_RUNNER if pattern.family is Family.COMMAND else pattern.family
    return keys.lookup_hash("pattern", requester, workspace, tool, family, pattern.name, pattern.identity)


@lru_cache(maxsize=256)
def switch_key(keys: Keys, tool: str | None) -> bytes:
    """Where "always ask" is recorded: for one tool or pattern, by its name, or for all."""
    return keys.lookup_hash("always ask", tool)


def switch_keys(keys: Keys, tool: str, patterns: Sequence[Pattern]) -> tuple[bytes, ...]:
    """Every "always ask" that binds an action with these patterns."""
    granted = (pattern.grant.on for pattern in patterns if pattern.grant and pattern.grant != TRUST)
    names = dict.fromkeys([None, tool, *(name for pattern in (*patterns, *granted) for name in pattern.switch_names)])
    return tuple(switch_key(keys, name) for name in names)


def threshold_of(tool: Tool, family: Family) -> Threshold:
    default = THRESHOLDS[family]
    if not (tool.learn_after or tool.learn_rate):
        return default
    decisions = tool.learn_after or default.decisions
    if family is Family.ALL_SHELL_READERS:  # the shortcut never becomes shorter than its default
        decisions = max(decisions, default.decisions)
    return Threshold(decisions, tool.learn_rate) if tool.learn_rate else replace(default, decisions=decisions)
