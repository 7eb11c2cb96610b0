"""Runs actions through policy and the learner with no server: one reviewer approves all that is asked."""

import dataclasses
import secrets
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Literal

from msgspec.structs import replace

from sayso_gate.model.action import Action
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import RECENT_DECISIONS, EntryKind, PatternEntry
from sayso_gate.model.request import Verb
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.callers import LOCAL_REQUESTER
from sayso_gate.rules.hindsight.losses import assess_past
from sayso_gate.rules.hindsight.past import PastCall, Unknown
from sayso_gate.rules.learning.grants import Granting
from sayso_gate.rules.learning.judge import Judge
from sayso_gate.rules.learning.matching import match_patterns
from sayso_gate.rules.learning.patterns import ONLY_BY_GRANT, Unlearnable

_REVIEWER = "reviewer"
_COMMONEST = 8


@dataclass(frozen=True, slots=True)
class Outcome:
    verdict: Literal["allow", "auto", "ask", "deny", "unknown"]
    reason: str
    patterns: tuple[str, ...] = ()


class Replay:
    """One memory, empty at first. No time passes in it."""

    def __init__(
        self, config: Config, workspace: str | None, requester: str | None = None, *, grants: bool = False
    ) -> None:
        """With `grants`, the reviewer takes the widest standing grant that each card offers."""
        self.requester = requester or next(iter(config.requesters), LOCAL_REQUESTER)  # of a call that names none
        self._config_for = cache(config.with_implied_requester)
        self._workspace = workspace
        self._takes = (Verb.TRUST_PROJECT, Verb.ALLOW_ALWAYS) if grants else ()
        self._keys = Keys([secrets.token_bytes(32)], secrets.token_bytes(32))
        self._now = datetime.now(UTC)
        self._marks: dict[bytes, list[PatternEntry]] = defaultdict(list)

    def play(self, action: Action) -> Outcome:
        """`action` comes without its workspace."""
        return self.play_past(PastCall(self.requester, action))

    def play_past(self, call: PastCall) -> Outcome:
        action, config = call.action, self._config_for(call.requester)
        if self._workspace:
            args = {"cwd": self._workspace} | action.args if action.tool == "execute" else action.args
            action = replace(action, args=args, sent_workspace=self._workspace)
        try:
            assessment = assess_past(config, dataclasses.replace(call, action=action), for_people=False)
        except Unknown as why:
            return Outcome("unknown", str(why))
        if assessment.verdict != "ask":
            return Outcome(assessment.verdict, assessment.reasons[0])
        # Two notes such as "(300 characters)" would pass for the same value.
        telling_arg = assessment.tool.command_arg or assessment.tool.path_arg
        if call.lacks_arg(*filter(None, [telling_arg])) or call.lacks_target(assessment.tool):
            return Outcome("ask", "history kept too little of it to learn from")
        try:
            matched = match_patterns(config, self._keys, call.requester, assessment, action)
        except Unlearnable as why:
            return Outcome("ask", str(why))
        matched = matched.unchecked()  # a trace comes without its disk
        names = tuple(scoped.pattern.name for scoped in matched.patterns)
        judge = Judge(matched, self._marks, [_REVIEWER], None, self._keys, self._now)
        if justifications := judge.justifications():
            is_granted = any(justification.grant for justification in justifications)
            return Outcome("auto", "it has been granted" if is_granted else "it has been learned", names)
        if verb := next((verb for verb in self._takes if verb in judge.offers()), None):
            for grant in Granting(matched, self._keys, _REVIEWER, "", self._now).entries(verb, None, judge.always()):
                self._remember(grant)
        for entry in matched.entries(EntryKind.APPROVED, _REVIEWER, "", self._now):
            self._remember(entry)
        if matched.gap:
            return Outcome("ask", matched.gap)
        needs_grant = any(scoped.pattern.family in ONLY_BY_GRANT for scoped in matched.patterns)
        return Outcome("ask", "only a grant can allow it" if needs_grant else "it is not learned yet", names)

    def _remember(self, entry: PatternEntry) -> None:
        """As the database does: every grant, and the latest decisions."""
        entries = self._marks[entry.key]
        entries.append(entry)
        decisions = [one for one in entries if one.kind is not EntryKind.GRANTED]
        if len(decisions) > RECENT_DECISIONS:
            entries.remove(decisions[0])


class Summary:
    """What a replay removed, and why the rest asked."""

    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        self._learned: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()

    def add(self, outcome: Outcome) -> None:
        self.verdicts[outcome.verdict] += 1
        if outcome.verdict == "auto":
            self._learned.update(outcome.patterns)
        elif outcome.verdict == "ask":
            self._reasons[outcome.reason] += 1

    @property
    def removed(self) -> str:
        removed, prompts = self.verdicts["auto"], self.verdicts["auto"] + self.verdicts["ask"]
        return f"{removed} of {prompts} prompts ({removed / (prompts or 1):.1%})"

    def lines(self) -> list[str]:
        counts = ", ".join(f"{self.verdicts[verdict]} {verdict}" for verdict in ("allow", "auto", "ask", "deny"))
        if unknown := self.verdicts["unknown"]:
            counts += f", {unknown} unknown"
        lines = [f"{self.verdicts.total()} calls: {counts}.", f"Learning removed {self.removed}."]
        for heading, counter in (
            ("Removed most often:", self._learned),
            ("Commonest reasons for asking:", self._reasons),
        ):
            if counter:
                lines += [heading, *(f"- {name}: {count}" for name, count in counter.most_common(_COMMONEST))]
        return lines
