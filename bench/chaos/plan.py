"""The faults of a run, drawn from its seed."""

import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import cycle

from bench.chaos.orders import ONE_OF_TWO, Order, in_proportion
from sayso_bot.demo.standins.chat import Fault as ChatFault
from sayso_bot.demo.standins.chat import Operation

REPLICAS = 3


class Kind(StrEnum):
    KILLED_GATE = "kill -9 of a gate"
    OTHER_TRANSPORTS = "kill -9 of all gates, with a change of transports"
    KILLED_CLIENT = "kill -9 of a client"
    FAILOVER = "failover to the standby"
    FAST_RESTART = "Postgres restart, fast"
    IMMEDIATE_RESTART = "Postgres restart, immediate"
    LOST_COMMIT_REPLY = "lost commit reply"
    SILENCE = "silent connections"
    CUT = "cut connections"
    RELOADS = "tightening and loosening by reload"
    CHAT_429 = "429 from a chat"
    CHAT_5XX = "5xx from a chat"
    LOST_CHAT_REPLY = "lost reply from a chat"


# In every 200 faults. The rare ones cost seconds of processor time, or stop all replicas at once.
FAULTS = {
    Kind.KILLED_GATE: 16,
    Kind.OTHER_TRANSPORTS: 1,
    Kind.KILLED_CLIENT: 20,
    Kind.FAILOVER: 1,
    Kind.FAST_RESTART: 1,
    Kind.IMMEDIATE_RESTART: 1,
    Kind.LOST_COMMIT_REPLY: 80,
    Kind.SILENCE: 3,
    Kind.CUT: 25,
    Kind.RELOADS: 4,
    Kind.CHAT_429: 16,
    Kind.CHAT_5XX: 16,
    Kind.LOST_CHAT_REPLY: 16,
}
CHAT_FAULTS: dict[Kind, ChatFault] = {
    Kind.CHAT_429: "rate_limited",
    Kind.CHAT_5XX: "server_error",
    Kind.LOST_CHAT_REPLY: "lost_reply",
}
_OPERATIONS: tuple[Operation, ...] = ("post", "update", "answer", "post", "update")
_UNDER_LOAD = 0.95  # the share of the orders among which faults begin, so that the last still meet traffic


@dataclass(frozen=True)
class Fault:
    kind: Kind
    order: Order  # it begins as this one does
    seed: int  # of its replica, its length and its other details
    operation: Operation | None = None  # the call that a chat fails


def draw_faults(count: int, orders: Sequence[Order], seed: int, only: Collection[str] = FAULTS) -> list[Fault]:
    dice = random.Random(f"faults {seed}")
    counts = Counter(in_proportion({kind.value: weight for kind, weight in FAULTS.items() if kind in only}, count))
    plain = [order for order in orders if order.story == "approve"]
    # A chat's fault goes with an order that makes the call which is to fail. A killed client needs one of its own.
    on_cards = [order for order in plain if order.route.platform]
    in_chats = _spread(on_cards, sum(counts[kind] for kind in CHAT_FAULTS), dice)
    by_api = [order for order in plain if order.route == ONE_OF_TWO]
    if (clients := counts[Kind.KILLED_CLIENT]) > len(by_api):
        raise ValueError(f"{count} faults need more than {len(orders)} requests.")
    of_clients = iter(dice.sample(by_api, clients))
    operations = cycle(_OPERATIONS)

    faults = []
    for kind in FAULTS:
        among = _spread(orders[: int(len(orders) * _UNDER_LOAD)], counts[kind], dice)
        for _ in range(counts[kind]):
            order = next(in_chats if kind in CHAT_FAULTS else of_clients if kind is Kind.KILLED_CLIENT else among)
            faults.append(Fault(kind, order, dice.getrandbits(32), next(operations) if kind in CHAT_FAULTS else None))
    return sorted(faults, key=lambda fault: fault.order.number)


def _spread(orders: Sequence[Order], count: int, dice: random.Random) -> Iterator[Order]:
    """One from each of `count` equal stretches, in a random order. So even a rare fault strikes early and late."""
    for stretch in dice.sample(range(count), count):
        yield orders[int((stretch + dice.random()) * len(orders) / count)]
