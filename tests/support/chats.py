"""A gate with a stand-in chat, and the few things that a reviewer can see and do there."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, closing, suppress

from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram
from tests.support.harness import key_of

CHATS = {
    "slack-socket": lambda: StandInSlack("socket"),
    "slack-http": lambda: StandInSlack("http"),
    "telegram-polling": lambda: StandInTelegram("polling"),
    "telegram-webhook": lambda: StandInTelegram("webhook"),
}
PLATFORMS = ("slack-socket", "telegram-polling")  # cards go out in the same way on either transport

REVIEWERS = ("first", "second", "third")
MEMBERS = (*REVIEWERS, "stranger")


def user_of(chat, name):
    return chat.users[MEMBERS.index(name)]


def _is_answered(card):
    """An approved card keeps one button, until the claim."""
    return set(card.buttons) <= {"Revoke"}


def reviewer_tables(*chats):
    """Each of `REVIEWERS`, with a key and an account in each chat."""
    return "".join(
        f'[reviewers.{name}]\nkey = "{key_of(name)}"\n'
        + "".join(f'{chat.name} = "{user_of(chat, name)}"\n' for chat in chats)
        for name in REVIEWERS
    )


def stage(*reviewers, notify=(), timeout="1h"):
    notify = [address for address in notify if address]  # the inbox has no shared place
    return f'{{ reviewers = {json.dumps(reviewers)}, notify = {json.dumps(notify)}, timeout = "{timeout}" }}'


def requester_tables(**stages):
    """A requester for each keyword, on a route of its own with those stages."""
    return "".join(
        f'[requesters.{name}]\nkey = "{key_of(name)}"\nroute = "{name}"\n'
        f"[routes.{name}]\nstages = [{', '.join(route)}]\n"
        for name, route in stages.items()
    )


class ChatSeat:
    """A chat as its members use it. The inbound contract calls only these methods, so any channel can offer them."""

    to_stranger = "not a reviewer"
    stranger_causes = ("not_reviewer",)
    to_forgery = "not valid"
    forgery_cause = "bad_button"
    to_moved_button = "another card"

    def __init__(self, chat):
        self.chat = chat

    def direct(self, name):
        """The `notify` address of someone's direct messages."""
        return f"{self.chat.name}:{user_of(self.chat, name)}"

    def shared(self):
        """The `notify` address of a place that all members see."""
        return f"{self.chat.name}:{self.chat.groups[0]}"

    def forgeries(self, request, card):
        approve, reject = card.button("Approve"), card.button("Reject")
        return [
            approve[:-1] + ("B" if approve.endswith("A") else "A"),
            approve[:20] + reject[20:],  # one verb under the other's tag
            approve[:-1],
            f"approve:{request['id']}",
        ]

    async def card(self, request, address=None):
        return await self.chat.card(request["id"], chat=address and address.partition(":")[2])

    async def press(self, card, name, value):
        """Send a button's hidden value from a card, and return the private answer."""
        user = user_of(self.chat, name)
        heard = len(self.chat.told(user))
        await self.chat.tap(card, user, value)
        return (await self.chat.until(lambda: self.chat.told(user)[heard:]))[0]

    async def edit(self, card, name, value=None, /, **typed):
        """Change arguments through the card's Edit button, and return the answer, which may be empty."""
        return await self.chat.fill_in(card, user_of(self.chat, name), value or card.button("Edit"), typed)

    async def replan(self, card, name, feedback):
        return await self.chat.fill_in(card, user_of(self.chat, name), card.button("Replan"), feedback)

    async def revision(self, request, number):
        """The card of a later revision."""
        return await self.chat.card(f"{request['id']} · revision {number}")

    async def closed(self, card):
        """The card's text, once it asks no more."""
        await self.chat.until(lambda: _is_answered(card))
        return card.text

    async def is_replaced(self, card):
        return "Replaced" in await self.closed(card)


class SlowLine:
    """Stands in for a chat in a gate's configuration, and relays its calls, but holds those that name one chat."""

    def __init__(self, chat, slow_chat):
        self.holding = asyncio.Event()
        self.released = asyncio.Event()
        self.down = False  # while true, every call gets a 502
        self._chat = chat
        self._slow_chat = re.compile(rb"(chat_id=|\"channel\": ?\")" + re.escape(slow_chat.encode()))
        self._chat_port = self._own_port = None

    @asynccontextmanager
    async def open(self):
        # Not `async with`: from Python 3.12 that waits for every connection, and the gate outlives this block.
        with closing(await asyncio.start_server(self._relay, "127.0.0.1", 0)) as server:
            self._own_port = server.sockets[0].getsockname()[1]
            yield self

    def config(self, gate_url):
        table = self._chat.config(gate_url)
        self._chat_port = re.search(r'api_url = "http://127\.0\.0\.1:(\d+)', table)[1]
        return table.replace(f"127.0.0.1:{self._chat_port}", f"127.0.0.1:{self._own_port}")

    async def _relay(self, from_gate, to_gate):
        from_chat, to_chat = await asyncio.open_connection("127.0.0.1", self._chat_port)
        await asyncio.gather(self._copy(from_gate, to_chat, back=to_gate), self._copy(from_chat, to_gate))

    async def _copy(self, reader, writer, back=None):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                if self.down and back:
                    back.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                    break
                if self._slow_chat.search(data):
                    self.holding.set()
                    await self.released.wait()
                writer.write(data)
        writer.close()
