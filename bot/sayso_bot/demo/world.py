"""What the scenarios share: a gate in a temporary home, the two stand-in chats, and the people in them."""

import json
import secrets
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sayso_bot.demo.bank import Bank
from sayso_bot.demo.drill.process import GateProcess
from sayso_bot.demo.shop import POLICY
from sayso_bot.demo.standins.chat import StandInChat
from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_storage.embedded.server import read_postmaster

SUPPORT, FINANCE, SECURITY, GUEST = "support", "finance", "security", "guest"
_REVIEWERS = (SUPPORT, FINANCE, SECURITY)  # no route asks security, and the gate does not know the guest
_MEMBERS = (*_REVIEWERS, GUEST)


@dataclass(frozen=True)
class Stage:
    """A stage of a scenario's route. Each has a chat of its own, as a chat takes one message a second."""

    reviewer: str
    platform: str
    chat: str
    timeout: str = "10m"


class World:
    def __init__(self, stack: AsyncExitStack, home: Path, routes: Mapping[str, Sequence[Stage]]) -> None:
        # Neither transport needs a lease, which a killed gate would hold on to for some seconds.
        self.slack, self.telegram = StandInSlack("socket"), StandInTelegram("webhook")
        self.chats: dict[str, StandInChat] = {"slack": self.slack, "telegram": self.telegram}
        self.credential = secrets.token_hex(16)
        self.bank = Bank()
        self.keys = {requester: secrets.token_hex(16) for requester in routes}
        self.gate = GateProcess("", home)
        self._routes = routes
        self._stack = stack

    def user(self, platform: str, person: str) -> str:
        return self.chats[platform].users[_MEMBERS.index(person)]

    async def crash_and_restart(self) -> None:
        # The next gate clears a killed one's socket folder, unless Ctrl-C comes first.
        if postmaster := read_postmaster(self.gate.home / "postgres"):
            self._stack.callback(shutil.rmtree, postmaster.socket_folder, ignore_errors=True)
        await self.gate.kill()
        await self.gate.start()

    async def open(self) -> None:
        for chat in self.chats.values():
            await self._stack.enter_async_context(chat)
        await self._stack.enter_async_context(self.bank)
        self.gate.config_text = self._config()
        await self._stack.enter_async_context(self.gate)

    def _config(self) -> str:
        tables = [POLICY, self.bank.config(self.keys), *(chat.config(self.gate.url) for chat in self.chats.values())]
        tables.append(f'[credentials.payments]\nvalue = "{self.credential}"\nrequesters = {json.dumps([*self.keys])}')
        for name in _REVIEWERS:
            tables += [f"[reviewers.{name}]", *(f'{where} = "{self.user(where, name)}"' for where in self.chats)]
        for name, stages in self._routes.items():
            tables.append(f'[requesters.{name}]\nkey = "{self.keys[name]}"\nroute = "{name}"')
            tables += [
                f'[[routes.{name}.stages]]\nreviewers = ["{stage.reviewer}"]\n'
                f'notify = ["{stage.platform}:{stage.chat}"]\ntimeout = "{stage.timeout}"'
                for stage in stages
            ]
        return "\n".join(tables)


@asynccontextmanager
async def open_world(routes: Mapping[str, Sequence[Stage]]) -> AsyncIterator[World]:
    """`routes` gives the stages of each requester. Nothing is left behind, however the block ends."""
    async with AsyncExitStack() as stack:
        world = World(stack, Path(stack.enter_context(TemporaryDirectory(prefix="sayso-demo-"))), routes)
        await world.open()
        yield world
