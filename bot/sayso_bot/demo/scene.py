"""One run of the automation: what people can do during it, and the record of what was seen."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from copy import deepcopy
from dataclasses import dataclass

import aiohttp

from sayso import AsyncGate, NotApproved, OutcomeUnknown, Request
from sayso_bot.demo.drill.process import GateProcessError
from sayso_bot.demo.shop import Order, refund_order, send_voucher
from sayso_bot.demo.standins.chat import ChatMessage
from sayso_bot.demo.standins.slack.delivery import NotAcknowledged
from sayso_bot.demo.wiretap import Wiretap, wiretap
from sayso_bot.demo.world import Stage, World

_PATIENCE = 60


class WentWrong(Exception):
    """The scenario cannot go on as written."""


@dataclass(frozen=True)
class Scenario:
    title: str
    stages: tuple[Stage, ...]  # the last one's chat is where it plays
    script: Callable[["Scene"], Coroutine[None, None, None]]
    events: str  # that the audit trail must hold for the refund, in order; a refusal is named by its cause
    refunds: int | None = None  # the amount that must be paid
    alone: bool = False
    by_gate: bool = False  # whether the gate calls the bank itself

    @property
    def tool(self) -> str:
        return "bank_refund" if self.by_gate else "refund"


@dataclass(frozen=True)
class Card:
    platform: str
    message: ChatMessage  # changes as the gate redraws it
    as_posted: ChatMessage
    request: Request  # as it was then


@dataclass(frozen=True)
class Line:
    text: str
    answer: str | None = None  # from the bot


class Scene:
    _client: AsyncGate
    wire: Wiretap

    def __init__(self, world: World, requester: str, scenario: Scenario, order: Order) -> None:
        self.world = world
        self.requester = requester
        self.scenario = scenario
        self.order = world.bank.orders[order.number] = order
        self.stage = scenario.stages[-1]
        self.story: list[Line | Card] = []
        self.cards: list[Card] = []
        self.extra_claims: list[int] = []  # the HTTP status of each claim that should have failed
        self.answers_before_decision = 0
        self.ended: Request | None = None
        self.trouble: str | None = None
        self._chat = world.chats[self.stage.platform]
        self._automation_is_over = False

    async def play(self) -> None:
        key = self.world.keys[self.requester]
        async with wiretap(self.world.gate.url) as self.wire, AsyncGate(self.wire.url, key) as self._client:
            try:
                async with asyncio.timeout(_PATIENCE), asyncio.TaskGroup() as tasks:
                    tasks.create_task(self.scenario.script(self))
                    automation = tasks.create_task(self._automate())
                self.tell(automation.result())
                await self._claim_out_of_turn()
                self.ended = await self._client.get(self.cards[-1].request)
            except* TimeoutError:
                self.trouble = "what should have come next never happened"
            except* (WentWrong, NotApproved, NotAcknowledged, GateProcessError) as errors:
                self.trouble = str(errors.exceptions[0])

    def tell(self, text: str, answer: str | None = None) -> None:
        self.story.append(Line(text, answer))

    async def card(self, *, show: bool = False) -> Card:
        """Wait for the next card, and try to claim its request before anyone has answered."""

        def unseen() -> ChatMessage | None:
            posted = [m for m in self._chat.messages if m.chat == self.stage.chat and m.button("Approve")]
            return next((m for m in posted if all(m is not card.message for card in self.cards)), None)

        await self._chat.until(lambda: unseen() or self._automation_is_over)
        if (message := unseen()) is None:
            raise WentWrong("the automation ended without the card that should have come")
        as_posted = deepcopy(message)
        card = Card(self.stage.platform, message, as_posted, (await self._client.list(limit=1)).items[0])
        self.cards.append(card)
        if show:
            self.story.append(card)
        await self._claim_out_of_turn()
        return card

    async def tap(self, person: str, card: Card, word: str, *, times: int = 1) -> str:
        """Press a button of the card as it was posted, perhaps several times at once, and return the last answer."""
        user, value = self.world.user(card.platform, person), self._button(card, word)
        answers = await asyncio.gather(*(self._chat.answer_to_tap(card.message, user, value) for _ in range(times)))
        return answers[-1]

    async def reply(self, person: str, card: Card, text: str) -> str:
        """Reply to a card in Telegram, and return the bot's answer."""
        telegram = self.world.telegram
        return await telegram.answer_to(await telegram.reply(card.message, self.world.user("telegram", person), text))

    async def type(self, person: str, command: str) -> str:
        """Send a command to the bot in Telegram, and return its answer."""
        telegram, user = self.world.telegram, self.world.user("telegram", person)
        return await telegram.answer_to(await telegram.write(user, user, command))

    async def edit(self, person: str, card: Card, **values: str) -> None:
        """Tap Edit, and fill in the form."""
        await self._fill_in(person, card, self._button(card, "Edit"), values)

    async def record_finding(self, card: Card, word: str, note: str) -> None:
        """Wait until the card asks what came of its call, and answer."""
        button = await self._chat.until(lambda: card.message.button(word))
        await self._fill_in(self.stage.reviewer, card, button, note)

    async def redrawn(self, card: Card, words: str) -> None:
        """Wait until the card holds these words."""
        await self._chat.until(lambda: words in card.message.text)

    async def send_voucher(self) -> None:
        """As another worker of the same requester."""
        await send_voucher(self._client, self.order)

    async def still_waits(self) -> None:
        """Nothing so far may have decided or changed the request."""
        shown = self.cards[-1].request
        now = await self._client.get(shown)
        if (now.status, now.digest, now.data["approvals"]) != ("pending", shown.digest, []):
            raise WentWrong("an answer that should have been refused has counted")
        self.answers_before_decision = len(self.wire.answers)

    async def decide(self, card: Card, word: str, *, times: int = 1) -> str:
        """The tap of the right reviewer on the right card."""
        await self.still_waits()
        return await self.tap(self.stage.reviewer, card, word, times=times)

    async def _fill_in(self, person: str, card: Card, button: str, entry: str | dict[str, str]) -> None:
        """In Slack, a form that is accepted closes without a word."""
        if objection := await self._chat.fill_in(card.message, self.world.user(card.platform, person), button, entry):
            raise WentWrong(f"the form was refused: {objection}")

    async def _automate(self) -> str:
        try:
            await refund_order(self._client, self.order, self._claim_out_of_turn, by_gate=self.scenario.by_gate)
        except OutcomeUnknown:
            return "gate.call() raised OutcomeUnknown, and the call was not sent again."
        except NotApproved as refusal:
            reason = f" and the reason “{refusal.reason}”" if refusal.reason else ""
            return f"refund() does not run: it raises NotApproved, with the status “{refusal.status}”{reason}."
        finally:
            self._automation_is_over = True
            self._chat.changed()
        if self.scenario.by_gate:
            return "gate.call() returns the bank's answer. The automation never held the bank's key."
        return f"refund() receives the credential and runs, with amount={self.order.payments[-1].amount}."

    async def _claim_out_of_turn(self) -> None:
        """Claim as a second worker with the same key might. The client would not even try, so this is plain HTTP."""
        if not self.cards:
            raise WentWrong("the refund was settled before any card was shown")
        request = self.cards[-1].request
        async with aiohttp.request(
            "POST",
            f"{self.wire.url}/v1/requests/{request.id}/claim",
            headers={"Authorization": f"Bearer {self.world.keys[self.requester]}"},
            json={
                "revision": request.revision,
                "action_digest": request.action_digest,
                "claim_key": secrets.token_hex(),
            },
        ) as reply:
            self.extra_claims.append(reply.status)

    @staticmethod
    def _button(card: Card, word: str) -> str:
        if value := card.as_posted.button(word):
            return value
        raise WentWrong(f"the card has no {word} button")
