"""The requests of a run, drawn from its seed, each with its story."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle, islice

# Each story's weight, and the ways in which it may end.
STORIES: dict[str, tuple[int, set[str]]] = {
    "approve": (8, {"succeeded"}),
    "reject": (2, {"rejected"}),
    "edit": (2, {"succeeded"}),
    "outdated approval": (1, {"rejected"}),
    "silence": (1, {"expired"}),
    "last moment": (1, {"succeeded", "expired"}),
    "rival claimers": (2, {"succeeded"}),
    "wrong reviewer": (1, {"rejected"}),
    "approve against reject": (1, {"succeeded", "rejected"}),
    "quorum": (1, {"succeeded"}),
    "half a quorum": (1, {"rejected"}),
    "changed target": (1, {"withdrawn"}),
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


ONE_OF_TWO = Route("default", ("first", "second"))
TWO_OF_TWO = Route("both", ("first", "second"), quorum=2)
CHAT_ROUTES = {
    platform: [Route(f"{platform}{number}", (f"{platform}{number}",), platform=platform) for number in range(chats)]
    for platform, (_, chats) in _SHARE_AND_CHATS.items()
}
ROUTES = (ONE_OF_TWO, TWO_OF_TWO, *(route for routes in CHAT_ROUTES.values() for route in routes))
OUTSIDER = "outsider"  # a reviewer whom no route asks


@dataclass(frozen=True)
class Order:
    """One request to be made."""

    number: int
    story: str
    route: Route
    amount: int
    seed: int


def draw_orders(count: int, seed: int) -> list[Order]:
    dice = random.Random(f"orders {seed}")
    parts: list[tuple[str, Route]] = []
    for platform, (share, _) in _SHARE_AND_CHATS.items():
        in_chat = zip(cycle(_CHAT_STORIES), cycle(dice.sample(CHAT_ROUTES[platform], len(CHAT_ROUTES[platform]))))
        parts += islice(in_chat, max(round(count * share), _FEWEST_IN_A_CHAT))
    stories = in_proportion({story: weight for story, (weight, _) in STORIES.items()}, count - len(parts))
    parts += [(story, TWO_OF_TWO if "quorum" in story else ONE_OF_TWO) for story in stories]
    dice.shuffle(parts)
    return [Order(number, *part, dice.randint(100, 999), dice.getrandbits(32)) for number, part in enumerate(parts)]


def in_proportion(weights: Mapping[str, int], count: int) -> list[str]:
    """Every name comes once before any comes twice, so that a short run has them all."""
    deck = [name for turn in range(max(weights.values())) for name, weight in weights.items() if turn < weight]
    return list(islice(cycle(deck), count))
