"""What clients and reviewers said and were told, written down outside the gate."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Answer:
    """A reviewer's answer, noted before it is sent: one whose reply is lost may still have counted."""

    reviewer: str
    verb: str
    revision: int
    args: dict[str, Any]  # as the reviewer saw them
    acknowledged: bool = False


@dataclass
class Account:
    """The outside view of one order."""

    request_id: str | None = None
    answers: list[Answer] = field(default_factory=list)
    statuses: set[str] = field(default_factory=set)  # all that the gate reported to anyone
    failure: str | None = None  # why the story could not be played to its end


class Ledger:
    def __init__(self, effects_file: Path) -> None:
        self.accounts: defaultdict[int, Account] = defaultdict(Account)
        self.faults: Counter[str] = Counter()  # those that took place
        self.taps: Counter[str] = Counter()
        self.reports_repeated = 0
        self._effects_file = effects_file
        effects_file.touch()

    def run_side_effect(self, action: dict[str, Any]) -> None:
        with self._effects_file.open("a") as effects:
            print(json.dumps(action), file=effects)

    def side_effects(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._effects_file.read_text().splitlines()]
