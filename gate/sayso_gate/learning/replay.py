"""Runs actions through policy and the learner with no server: one reviewer approves all that is asked."""

import secrets
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import SecretStr

from sayso_gate.config import Config
from sayso_gate.config.model import LOCAL_REQUESTER, Requester
from sayso_gate.keys import Keys, new_bearer_key
from sayso_gate.learning.judge import Judge
from sayso_gate.learning.lesson import lesson_of
from sayso_gate.learning.patterns import ONLY_BY_GRANT, Unlearnable
from sayso_gate.policy.assess import assess_new
from sayso_storage.learning_records import Mark, MarkKind
from sayso_storage.marks import RECENT_DECISIONS
from sayso_storage.records import Json

_REVIEWER = "reviewer"
_COMMONEST = 8


@dataclass(frozen=True, slots=True)
class Outcome:
    verdict: Literal["allow", "auto", "ask", "deny"]
    reason: str
    patterns: tuple[str, ...] = ()


class Replay:
    """One memory, empty at first, of one requester in one workspace. No time passes in it."""

    def __init__(self, config: Config, workspace: str, requester: str | None = None) -> None:
        if not config.requesters:
            local = Requester.model_construct(key=SecretStr(new_bearer_key()))
            config = config.model_copy(update={"requesters": {LOCAL_REQUESTER: local}})
        self._config = config
        self._workspace = workspace
        self._requester = requester or next(iter(config.requesters))
        self._keys = Keys([secrets.token_bytes(32)], secrets.token_bytes(32))
        self._now = datetime.now(UTC)
        self._marks: dict[bytes, deque[Mark]] = defaultdict(lambda: deque(maxlen=RECENT_DECISIONS))

    def play(self, call: Json) -> Outcome:
        """`call` is an action without its workspace."""
        action = call | {"workspace": self._workspace}
        if call["tool"] == "execute":
            action["args"] = {"cwd": self._workspace} | call["args"]
        assessment = assess_new(self._config, self._requester, action)
        if assessment.verdict != "ask":
            return Outcome(assessment.verdict, assessment.reasons[0])
        try:
            lesson = lesson_of(self._config, self._keys, self._requester, assessment, action)
        except Unlearnable as why:
            return Outcome("ask", str(why))
        names = tuple(topic.pattern.name for topic in lesson.topics)
        if Judge(lesson, self._marks, [_REVIEWER], None, self._keys, self._now).grounds():
            return Outcome("auto", "it has been learned", names)
        for mark in lesson.marks(MarkKind.APPROVED, _REVIEWER, "", self._now):
            self._marks[mark.key].append(mark)
        if lesson.gap:
            return Outcome("ask", lesson.gap)
        needs_grant = any(topic.pattern.family in ONLY_BY_GRANT for topic in lesson.topics)
        return Outcome("ask", "only a grant can allow it" if needs_grant else "it is not learned yet", names)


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
