"""Runs actions through policy and the learner with no server: one reviewer approves all that is asked."""

import secrets
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from msgspec.structs import replace
from pydantic import SecretStr

from sayso_gate.model.action import Action
from sayso_gate.model.keys import Keys, new_bearer_key
from sayso_gate.model.learning import RECENT_DECISIONS, EntryKind, PatternEntry
from sayso_gate.model.request import Verb
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.model import LOCAL_REQUESTER, Requester
from sayso_gate.rules.learning.grants import Granting
from sayso_gate.rules.learning.judge import Judge
from sayso_gate.rules.learning.matching import match_patterns
from sayso_gate.rules.learning.patterns import ONLY_BY_GRANT, Unlearnable
from sayso_gate.rules.policy.assess import assess_new

_REVIEWER = "reviewer"
_COMMONEST = 8


@dataclass(frozen=True, slots=True)
class Outcome:
    verdict: Literal["allow", "auto", "ask", "deny"]
    reason: str
    patterns: tuple[str, ...] = ()


class Replay:
    """One memory, empty at first, of one requester in one workspace. No time passes in it."""

    def __init__(self, config: Config, workspace: str, requester: str | None = None, *, grants: bool = False) -> None:
        """With `grants`, the reviewer takes the widest standing grant that each card offers."""
        if not config.requesters:
            local = Requester.model_construct(key=SecretStr(new_bearer_key()))
            config = config.model_copy(update={"requesters": {LOCAL_REQUESTER: local}})
        self._config = config
        self._workspace = workspace
        self._takes = (Verb.TRUST_PROJECT, Verb.ALLOW_ALWAYS) if grants else ()
        self._requester = requester or next(iter(config.requesters))
        self._keys = Keys([secrets.token_bytes(32)], secrets.token_bytes(32))
        self._now = datetime.now(UTC)
        self._marks: dict[bytes, list[PatternEntry]] = defaultdict(list)

    def play(self, call: Action) -> Outcome:
        """`call` is an action without its workspace."""
        args = {"cwd": self._workspace} | call.args if call.tool == "execute" else call.args
        action = replace(call, args=args, sent_workspace=self._workspace)
        assessment = assess_new(self._config, self._requester, action)
        if assessment.verdict != "ask":
            return Outcome(assessment.verdict, assessment.reasons[0])
        try:
            matched = match_patterns(self._config, self._keys, self._requester, assessment, action)
        except Unlearnable as why:
            return Outcome("ask", str(why))
        matched = matched.unchecked()  # a trace comes without its disk
        names = tuple(scoped.pattern.name for scoped in matched.patterns)
        judge = Judge(matched, self._marks, [_REVIEWER], None, self._keys, self._now)
        if grounds := judge.justifications():
            is_granted = any(ground.grant for ground in grounds)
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
        lines = [f"{self.verdicts.total()} calls: {counts}.", f"Learning removed {self.removed}."]
        for heading, counter in (
            ("Removed most often:", self._learned),
            ("Commonest reasons for asking:", self._reasons),
        ):
            if counter:
                lines += [heading, *(f"- {name}: {count}" for name, count in counter.most_common(_COMMONEST))]
        return lines
