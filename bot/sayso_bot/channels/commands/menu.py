"""Which commands there are, and how typed text reaches one."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from sayso_bot.channels.commands import agents, halts, learning, reviewing
from sayso_bot.channels.commands.invocation import Invocation
from sayso_gate.features.cards.channel import Notice
from sayso_gate.services import Services


@dataclass(frozen=True)
class Entry:
    run: Callable[[Invocation], Awaitable[Notice]]
    purpose: str
    argument: str = ""  # as the help shows it; empty if the command takes none


async def _help(call: Invocation) -> Notice:
    usages = (f"{call.prefix}{word} {entry.argument}".rstrip() + f": {entry.purpose}" for word, entry in MENU.items())
    return Notice("Sayso's commands", text="\n".join(usages))


MENU = {
    "pending": Entry(reviewing.pending, "Get the cards that wait for you"),
    "status": Entry(agents.status, "See which agents are working or waiting"),
    "halt": Entry(halts.halt, "Stop all requesters at once, or one", "[requester|all] [reason]"),
    "resume": Entry(halts.resume, "Lift your halts, or the one on a requester", "[requester]"),
    "history": Entry(reviewing.history, "See your latest decisions"),
    "learned": Entry(learning.learned, "See or forget what was learned from you", "[words] [page]"),
    "unasked": Entry(learning.unasked, "See what passed on your record"),
    "auto": Entry(learning.auto, "Turn learned approval on or off", "[on|off]"),
    "digest": Entry(agents.digest, "Get a daily count of what passed unasked", "[18:00 Europe/Berlin|off]"),
    "away": Entry(reviewing.away, f"Step away, for {reviewing.USUAL_ABSENCE} unless you say", "[2h|3d|off]"),
    "back": Entry(reviewing.back, "End your absence"),
    "inbox": Entry(reviewing.inbox, "Get a sign-in link to the web inbox"),
    "help": Entry(_help, "List these commands"),
}


class Commands:
    def __init__(self, services: Services, channel: str) -> None:
        self._services = services
        self._channel = channel
        self._interactions = services.interactions(channel)

    async def explain(self, user_id: str, how_to_decide: str, *, prefix: str) -> Notice:
        """The answer to words in a direct chat that are no command, and no reply to a card."""
        commands = await self.answer(user_id, "help", prefix=prefix)
        return replace(commands, title="That decided nothing", text=f"{how_to_decide}\n\n{commands.text}")

    async def answer(self, user_id: str, typed: str, *, prefix: str) -> Notice:
        """Returns once all is committed, with an answer for this user's eyes only. Raises as `Interactions` does."""
        reviewer = await self._interactions.identify(user_id)
        word, _, argument = " ".join(typed.split()).partition(" ")
        word = word.lower()
        call = Invocation(self._services, reviewer, self._channel, user_id, prefix, argument)
        entry = MENU.get(word)
        if entry is None or word == "help":
            return await _help(call)
        if argument and not entry.argument:  # "back tomorrow" must not mean "back now"
            raise call.misuse(f"{word} with nothing after it.")
        return await entry.run(call)
