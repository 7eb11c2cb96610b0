"""What clients and reviewers said and were told, written down outside the gate. Times are from `time.monotonic`."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any


@dataclass(slots=True)
class Answer:
    """A reviewer's answer, noted before it is sent: one whose reply is lost may still have counted."""

    reviewer: str
    verb: str
    revision: int
    args: dict[str, Any]  # as the reviewer saw them
    sent_at: float = field(default_factory=monotonic)
    acknowledged_at: float = inf
    told: str = ""  # the last reply to a tap

    @property
    def acknowledged(self) -> bool:
        return self.acknowledged_at < inf


@dataclass(slots=True)
class Account:
    """The outside view of one order."""

    request_id: str | None = None
    asked_at: float = inf  # the request was made between these two moments
    acknowledged_at: float = inf
    answers: list[Answer] = field(default_factory=list)
    wins: list[float] = field(default_factory=list)  # when each claim that went on to win was first sent
    statuses: set[str] = field(default_factory=set)  # all that the gate reported to anyone
    credentials: list[str] = field(default_factory=list)  # those that its claims were given
    series: int | None = None  # of a transfer: the first edition of the policy that denies it
    chosen: list[str] | None = None  # the answer to a question, as the requester was told it
    failure: str | None = None  # why the story could not be played to its end
    client_killed: bool = False  # so its request may be left in any state, and a claim may have gone unused


@dataclass(frozen=True, slots=True)
class Tightening:
    """Noted once the gate has acknowledged it. No claim of these orders that is sent later may win."""

    kind: str
    orders: range
    at: float = field(default_factory=monotonic)


class Ledger:
    def __init__(self, effects_file: Path) -> None:
        self.accounts: defaultdict[int, Account] = defaultdict(Account)
        self.tightenings: list[Tightening] = []
        self.reloads: dict[int, float] = {}  # when each edition of the policy was acknowledged to be in force
        self.heard: list[tuple[str, str]] = []  # "requester" or "reviewer", and an answer that could hold a secret
        self.faults: Counter[str] = Counter()  # those that took place
        self.taps: Counter[str] = Counter()
        self.reports_repeated = 0
        self.effects_file = effects_file  # an action a line; a client in a process of its own appends to it too
        effects_file.touch()

    def note_reload(self, edition: int) -> None:
        """Call it as soon as `sayso reload` has exited with 0 for this edition of the policy."""
        self.reloads[edition] = monotonic()

    def run_side_effect(self, action: dict[str, Any]) -> None:
        with self.effects_file.open("a") as effects:
            print(json.dumps(action), file=effects)

    def side_effects(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.effects_file.read_text().splitlines()]
