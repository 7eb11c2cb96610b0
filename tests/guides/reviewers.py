"""People who answer what a guide asks, in the web inbox or in the stand-in Telegram."""

import re
from types import SimpleNamespace

from yarl import URL

from tests.support.inbox import Visitor
from tests.support.waiting import eventually

SIGN_IN_LINK = r"(http://\S+/inbox/sign-in/\S+)\s"
_QUEUED = r'href="(/inbox/(?:requests|batches)/[^"]+)"'


class InInbox(Visitor):
    @classmethod
    async def by_link(cls, link, session):
        link = URL(link)
        reviewer = cls(SimpleNamespace(url=str(link.origin()), session=session))
        assert (await reviewer.post(link.path)).button("Sign out") is not None
        return reviewer

    async def queue(self):
        return re.findall(_QUEUED, (await self.get("/inbox")).html)

    async def card(self, *shown):
        """Wait for the one thing in the queue, and open it."""
        [path] = set(await eventually(self.queue))
        card = await self.get(path)
        assert all(words in card.text for words in shown), card.text
        return card

    async def answer(self, button, *shown, **fields):
        card = await self.card(*shown)
        assert card.button(button), list(card.buttons)
        answered = await self.press(card, button, fields)
        assert answered.status == 200, answered.text

    async def choose(self, option, question):
        card = await self.card(question)
        [name] = [fields["name"] for tag, fields in card.tags if tag == "input" and fields.get("value") == option]
        await self.answer("Send answer", **{name: option})


class InTelegram:
    def __init__(self, chat):
        self._chat, self.user = chat, chat.users[0]
        self._answered = []

    async def answer(self, button, *shown):
        def unanswered():
            return [card for card in self._chat.messages if card.button(button) and card.id not in self._answered]

        [card] = await self._chat.until(unanswered)
        assert all(words in card.text for words in shown), card.text
        self._answered.append(card.id)
        await self._chat.tap(card, self.user, card.button(button))

    async def choose(self, option, question):
        await self.answer(option, question)
