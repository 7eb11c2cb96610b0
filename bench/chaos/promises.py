"""What a run must prove, and what the checker found against it."""

from collections import Counter
from dataclasses import dataclass, field

APPROVED = "Promise 1: nothing runs without a valid approval"
EXACT = "Promise 2: an approval covers one action, byte for byte"
ENTITLED = "Promise 3: only an entitled reviewer decides, and sees the whole action first"
ONCE = "Promise 4: an approval is claimed at most once"
DURABLE = "Promise 5: what was acknowledged survives, and nobody is left waiting"
CREDENTIALS = "Promise 6: a credential leaves only in a successful claim, or toward its own service"
TRAIL = "Promise 7: every decision is in the trail, and secrets are in no card, log or history"
TIGHTENING = "Promise 8: no claim slips past a reload, a halt, a limit or a revocation"
TRUE = "Each story ends as it should, and statuses, cards and callbacks say so"
PROMISES = (APPROVED, EXACT, ENTITLED, ONCE, DURABLE, CREDENTIALS, TRAIL, TIGHTENING, TRUE)

Finding = tuple[str, str]  # the promise, and what is wrong


@dataclass
class Verdict:
    violations: dict[str, list[str]] = field(default_factory=lambda: {promise: [] for promise in PROMISES})
    endings: Counter[str] = field(default_factory=Counter)
    tried: Counter[str] = field(default_factory=Counter)  # how much there was to judge, so that no proof is empty
    cards: int = 0
    unconfirmed_copies: int = 0

    @property
    def passed(self) -> bool:
        return not any(self.violations.values())
