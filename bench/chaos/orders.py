"""The requests of a run, drawn from its seed, each with its story."""

import random
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

SHORT_WAIT = 2  # seconds, of every deadline that a story waits out
POT = 1000  # what the credits of one story may come to
LESSONS = 2  # the approvals that unlock a tag
PIN = "pin-quartz-lantern"  # every refund has a secret argument that starts so

# Every request in a chat costs about three calls, Slack allows 50 updates a minute, and Telegram 30 calls a second.
_SHARE_AND_CHATS = {"slack": (0.001, 4), "telegram": (0.015, 32)}
_FEWEST_IN_A_CHAT = 3


@dataclass(frozen=True)
class Route:
    """A route, with a requester of the same name."""

    name: str
    reviewers: tuple[str, ...]
    quorum: int = 1
    platform: str | None = None  # where its one reviewer gets direct messages
    escalates: bool = False  # its second reviewer is asked after `SHORT_WAIT`
    claim_within: int = 3600


_PAIR = ("first", "second")
ONE_OF_TWO = Route("default", _PAIR)
TWO_OF_TWO = Route("both", _PAIR, quorum=2)
_LADDER = Route("ladder", _PAIR, escalates=True)
_HASTY = Route("hasty", _PAIR, claim_within=SHORT_WAIT)
_PUPIL = Route("pupil", ("teacher",))
# Each serves one story at a time, which can take half a minute among faults. With fewer, the stories would queue.
_HALTED = tuple(Route(f"halted{number}", _PAIR) for number in range(32))
CHAT_ROUTES = {
    platform: [Route(f"{platform}{number}", (f"{platform}{number}",), platform=platform) for number in range(chats)]
    for platform, (_, chats) in _SHARE_AND_CHATS.items()
}
_IN_CHATS = [route for routes in CHAT_ROUTES.values() for route in routes]
ROUTES = (ONE_OF_TWO, TWO_OF_TWO, _LADDER, _HASTY, _PUPIL, *_HALTED, *_IN_CHATS)
OUTSIDER = "outsider"  # a reviewer whom no route asks


@dataclass(frozen=True)
class Plot:
    weight: int
    parts: tuple[str, ...]  # for each of its requests, the tool and the ways in which it may end
    routes: tuple[Route, ...] = (ONE_OF_TWO,)  # one is drawn for the whole story
    shared: bool = False  # or else its requests take them in turn
    expires_in: int | None = None


_RUNS, _REJECTED = "refund: succeeded", "refund: rejected"
_CALLED = "payout: succeeded claimed failed"  # a gate that is killed during a call leaves its outcome unknown
STORIES = {
    # Two thirds of a large run are this one, which takes two calls. With less, a run would take too long.
    "allowed": Plot(640, ("note: succeeded",)),
    "approve": Plot(40, (_RUNS,)),
    "reject": Plot(10, (_REJECTED,)),
    "edit": Plot(8, (_RUNS,)),
    "outdated approval": Plot(6, (_REJECTED,)),
    "silence": Plot(4, ("refund: expired",), expires_in=SHORT_WAIT),
    "last moment": Plot(6, ("refund: succeeded expired",), expires_in=SHORT_WAIT),
    "late approval": Plot(4, ("refund: expired",), expires_in=SHORT_WAIT),
    "late claim": Plot(4, ("refund: expired",), (_HASTY,)),
    "rival claimers": Plot(12, (_RUNS,)),
    "wrong reviewer": Plot(6, (_REJECTED,)),
    "approve against reject": Plot(8, ("refund: succeeded rejected",)),
    "quorum": Plot(6, (_RUNS,), (TWO_OF_TWO,)),
    "half a quorum": Plot(6, (_REJECTED,), (TWO_OF_TWO,)),
    "changed target": Plot(6, ("refund: withdrawn",)),
    "escalation": Plot(4, (_RUNS,), (_LADDER,)),
    "credential": Plot(8, ("buy: succeeded",)),
    "call": Plot(12, (_CALLED,)),
    "call with a lost answer": Plot(3, ("payout: claimed failed",)),
    "callback": Plot(8, ("refund: succeeded rejected",)),
    "question": Plot(2, ("question: answered",)),
    "batch": Plot(3, (*[_RUNS] * 4, _REJECTED)),
    "revocation": Plot(5, (_REJECTED,)),
    "revoke against claim": Plot(6, ("refund: succeeded rejected",)),
    "limit": Plot(6, ("credit: succeeded withdrawn denied",) * 6, (ONE_OF_TWO, TWO_OF_TWO), shared=True),
    # A halt also refuses the repeat of a claim that had won, which then stays `claimed`.
    "halt": Plot(
        2,
        ("refund: succeeded expired claimed", *["refund: expired"] * 2, "note: denied", "note: succeeded"),
        _HALTED,
    ),
    "learning": Plot(2, (*["tag: succeeded"] * (LESSONS + 1), *["tag: withdrawn"] * 2), (_PUPIL,)),
    "reload": Plot(10, ("transfer: succeeded withdrawn denied",)),
}
_CHAT_STORIES = (
    "approve",
    "edit",
    "wrong reviewer",
    "rival claimers",
    "reject",
    "outdated approval",
    "approve against reject",
    "silence",
)


@dataclass(frozen=True, slots=True)
class Order:
    """One request to be made. A story of several has consecutive orders, and is played when its first is due."""

    number: int
    story: str
    route: Route
    amount: int
    seed: int
    place: int = 0  # in its story

    @property
    def plot(self) -> Plot:
        return STORIES[self.story]

    @property
    def first(self) -> int:
        """The number of its story's first order."""
        return self.number - self.place

    @property
    def tool(self) -> str:
        return self.plot.parts[self.place].partition(":")[0]

    @property
    def endings(self) -> list[str]:
        return self.plot.parts[self.place].split()[1:]

    @property
    def action(self) -> dict[str, Any]:
        args: dict[str, Any] = {"order": self.number, "amount": self.amount}
        match self.tool:
            case "refund":
                args["pin"] = f"{PIN}-{self.seed}"
            case "credit" | "tag":
                args["account"] = f"account-{self.first}-x"
        return {"tool": self.tool, "target": "shop", "args": args}

    def with_followers(self) -> Iterator["Order"]:
        """All the orders of the story that this one begins."""
        yield self
        plot = self.plot
        for place in range(1, len(plot.parts)):
            route = plot.routes[place % len(plot.routes)] if plot.shared else self.route
            yield replace(self, number=self.number + place, route=route, seed=self.seed + place, place=place)


def draw_orders(count: int, seed: int, only: Collection[str] = STORIES) -> list[Order]:
    """Exactly `count`, unless `only` leaves no story short enough for the last few."""
    dice = random.Random(f"orders {seed}")
    parts: list[tuple[str, Route]] = []
    for platform, (share, _) in _SHARE_AND_CHATS.items():
        routes = dice.sample(CHAT_ROUTES[platform], len(CHAT_ROUTES[platform]))
        in_chat = zip(cycle(story for story in _CHAT_STORIES if story in only), cycle(routes))
        parts += islice(in_chat, max(round(count * share), _FEWEST_IN_A_CHAT))
    left = count - len(parts)
    for story in in_proportion({story: STORIES[story].weight for story in only}, left):
        if len(STORIES[story].parts) <= left:
            parts.append((story, dice.choice(STORIES[story].routes)))
            left -= len(STORIES[story].parts)
    dice.shuffle(parts)
    orders: list[Order] = []
    for story, route in parts:
        orders += Order(len(orders), story, route, dice.randint(200, 999), dice.getrandbits(32)).with_followers()
    return orders


def in_proportion(weights: Mapping[str, int], count: int) -> list[str]:
    """Every name comes once before any comes twice, so that a short run has them all."""
    deck = [name for turn in range(max(weights.values())) for name, weight in weights.items() if turn < weight]
    return list(islice(cycle(deck), count))
