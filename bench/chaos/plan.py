"""The faults of a run, drawn from its seed."""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import cycle

from bench.chaos.orders import CHAT_ROUTES, ONE_OF_TWO, Order, in_proportion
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
    Kind.KILLED_GATE: 12,
    Kind.OTHER_TRANSPORTS: 1,
    Kind.KILLED_CLIENT: 20,
    Kind.FAILOVER: 1,
    Kind.FAST_RESTART: 1,
    Kind.IMMEDIATE_RESTART: 1,
    Kind.LOST_COMMIT_REPLY: 84,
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


class TooFewRequests(Exception):
    """Some faults need orders of a certain story, and the run has too few of them."""


@dataclass(frozen=True)
class Fault:
    kind: Kind
    order: Order  # it begins as this one does
    seed: int  # of its replica, its length and its other details
    operation: Operation | None = None  # the call that a chat fails


def draw_faults(count: int, orders: Sequence[Order], seed: int, only: Collection[str] = FAULTS) -> list[Fault]:
    dice = random.Random(f"faults {seed}")
    counts = Counter(in_proportion({kind.value: weight for kind, weight in FAULTS.items() if kind in only}, count))
    operations = cycle(_OPERATIONS)
    faults = [
        Fault(kind, order, dice.getrandbits(32), next(operations) if kind in CHAT_FAULTS else None)
        for kind in FAULTS
        for order in _occasions(kind, counts[kind], orders, dice)
    ]
    return sorted(faults, key=lambda fault: fault.order.number)


def _occasions(kind: Kind, count: int, orders: Sequence[Order], dice: random.Random) -> list[Order]:
    """The orders with which the faults of one kind begin."""
    plain = [order for order in orders if order.story == "approve"]
    if kind in CHAT_FAULTS:  # each goes with an order that makes the call which is to fail
        return _spread([order for order in plain if order.route.platform], count, dice)
    if kind is Kind.OTHER_TRANSPORTS:  # a tap in each chat follows
        in_chats = (
            _spread([each for each in plain if each.route.platform == name], count, dice) for name in CHAT_ROUTES
        )
        return [min(pair, key=lambda order: order.number) for pair in zip(*in_chats, strict=True)]
    if kind is Kind.KILLED_CLIENT:  # each plays an order of its own
        by_api = [order for order in plain if order.route == ONE_OF_TWO]
        if count > len(by_api):
            raise TooFewRequests
        return dice.sample(by_api, count)
    return _spread(orders[: int(len(orders) * _UNDER_LOAD)], count, dice)


def _spread(orders: Sequence[Order], count: int, dice: random.Random) -> list[Order]:
    """One from each of `count` equal stretches, so that even a rare fault strikes early and late."""
    if count and not orders:
        raise TooFewRequests
    return [orders[int((stretch + dice.random()) * len(orders) / count)] for stretch in range(count)]
