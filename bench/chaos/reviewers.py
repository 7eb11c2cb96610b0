"""Reviewers, who look at a request and answer it: through the API, or by tapping its card."""

import asyncio
import json
import random
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

from bench.chaos.cluster import Cluster
from bench.chaos.ledger import Account, Answer, Ledger
from bench.chaos.orders import Order
from sayso.errors import Refused
from sayso.records import Request
from sayso_bot.demo.standins.chat import ChatMessage
from sayso_bot.demo.standins.slack.delivery import NotAcknowledged

_LOOK_EVERY = 0.2
_FIRST_PATIENCE = 4
_LONGEST_PATIENCE = 32
# The database is away, or the replica is outdated. A fault in the gate says "Try again" too, and is not forgiven.
_NO_VERDICT = re.compile(r"try again|did nothing\. Try again")
_COUNTED = {"approve": "✅ Approved", "reject": "❌ Rejected"}


@dataclass(frozen=True)
class Sight:
    """One revision, as a reviewer saw it."""

    revision: int
    args: dict[str, Any]
    digest: str = ""
    card: ChatMessage | None = None  # which the bot goes on changing
    buttons: ChatMessage | None = None  # a copy from that moment, for taps that arrive late

    @staticmethod
    def of(request: Request) -> "Sight":
        args = request.action["args"] if request.action else {}
        return Sight(request.revision, {name: args[name] for name in args if name != "pin"}, request.digest)


class Reviewers(ABC):
    """Those of one order."""

    def __init__(self, cluster: Cluster, ledger: Ledger, order: Order, request_id: str) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self._order = order
        self._request_id = request_id
        self._dice = random.Random(f"reviewers {order.seed}")
        self._account: Account = ledger.accounts[order.number]

    @abstractmethod
    async def look(self, revision: int) -> Sight: ...

    @abstractmethod
    async def answer(self, reviewer: str, verb: str, sight: Sight) -> None: ...

    async def halve_amount(self) -> None:
        sight = await self._fetch()
        await self._decide(self._order.route.reviewers[0], "edit", sight, {"amount": sight.args["amount"] // 2})

    async def _fetch(self) -> Sight:
        request = await self._cluster.client(self._order.route.reviewers[0], self._dice).get(self._request_id)
        self._account.statuses.add(request.status)
        self._ledger.heard.append(("reviewer", json.dumps(request.data)))
        return Sight.of(request)

    async def _decide(self, reviewer: str, verb: str, sight: Sight, args: dict[str, Any] | None = None) -> None:
        answer = self.note(reviewer, verb, sight)
        with suppress(Refused):
            client = self._cluster.client(reviewer, self._dice)
            request = await client.decide(self._request_id, verb, digest=sight.digest, args=args)
            answer.acknowledged_at = monotonic()
            self._account.statuses.add(request.status)

    def note(self, reviewer: str, verb: str, sight: Sight) -> Answer:
        self._account.answers.append(Answer(reviewer, verb, sight.revision, sight.args))
        return self._account.answers[-1]


class ApiReviewers(Reviewers):
    async def look(self, revision: int) -> Sight:
        return await self._fetch()

    async def answer(self, reviewer: str, verb: str, sight: Sight) -> None:
        await self._decide(reviewer, verb, sight)


class ChatReviewers(Reviewers):
    """They read the arguments off the card. With no verdict and the card unchanged, they tap again, ever slower."""

    async def look(self, revision: int) -> Sight:
        card = await _once(lambda: self._live_card(revision))
        action = card.text.partition("What changed")[0]  # what follows quotes the revision before
        args = {name: int(value) for name, value in re.findall(r"\b(order|amount)\W+(\d+)", action)}
        return Sight(revision, args, card=card, buttons=replace(card))

    async def answer(self, reviewer: str, verb: str, sight: Sight) -> None:
        answer = self.note(reviewer, verb, sight)
        copies, patience = self._dice.choice((1, 2)), _FIRST_PATIENCE
        self._ledger.taps["duplicated"] += copies - 1
        while not any(await asyncio.gather(*(self._tap(answer, sight, patience) for _ in range(copies)))):
            if not (sight.card and sight.card.button("Approve")):
                return
            copies, patience = 1, min(2 * patience, _LONGEST_PATIENCE)
            await pause()

    async def _tap(self, answer: Answer, sight: Sight, patience: float) -> bool:
        """Whether the gate gave a verdict on it."""
        assert sight.buttons
        platform = self._platform
        button = sight.buttons.button(answer.verb.capitalize()) or ""
        self._ledger.taps[f"on {platform}" + (" by webhook" if self._cluster.on_webhooks else "")] += 1
        try:
            async with asyncio.timeout(patience):
                user = self._cluster.user(platform, answer.reviewer)
                told = await self._cluster.chats[platform].answer_to_tap(sight.buttons, user, button)
        except (TimeoutError, NotAcknowledged):
            self._ledger.taps["unanswered"] += 1
            return False
        if told.startswith(_COUNTED[answer.verb]):
            answer.acknowledged_at = monotonic()
        answer.told = told
        return not _NO_VERDICT.search(told)

    @property
    def _platform(self) -> str:
        assert self._order.route.platform
        return self._order.route.platform

    def _live_card(self, revision: int) -> ChatMessage | None:
        for message in reversed(self._cluster.chats[self._platform].messages):
            if message.buttons and self._request_id in message.text and message.button("Approve"):
                shown = re.search(r"revision (\d+)", message.text)
                if (int(shown[1]) if shown else 1) == revision:
                    return message
        return None


async def _once(look: Callable[[], ChatMessage | None]) -> ChatMessage:
    """Polls, since hundreds of reviewers who all woke at every change in a chat would take the gates' processor."""
    while not (found := look()):
        await pause()
    return found


async def pause() -> None:
    await asyncio.sleep(_LOOK_EVERY)
