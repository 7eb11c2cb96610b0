"""The faults of a run, drawn from its seed."""

import random
from dataclasses import dataclass

from bench.chaos.orders import in_proportion

REPLICAS = 3

FAULTS = {
    "kill -9 of a gate": 4,
    "lost commit reply": 6,
    "Postgres restart, immediate": 1,
    "429 from a chat": 2,
    "5xx from a chat": 2,
    "silent connections": 1,
    "Postgres restart, fast": 1,
    "lost reply from a chat": 1,
    "cut connections": 2,
}


@dataclass(frozen=True)
class Fault:
    before_order: int
    kind: str
    seed: int


def draw_faults(count: int, orders: int, seed: int) -> list[Fault]:
    dice = random.Random(f"faults {seed}")
    kinds = in_proportion(FAULTS, count)
    dice.shuffle(kinds)
    return [Fault((place + 1) * orders // (count + 1), kind, dice.getrandbits(32)) for place, kind in enumerate(kinds)]
