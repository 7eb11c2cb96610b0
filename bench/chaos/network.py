"""A replica's proxy to Postgres, in a process of its own.

In the driver, each statement would wait behind all clients that retry a dead replica, and the living would time out.
"""

import asyncio
import sys
from asyncio.subprocess import PIPE
from typing import Literal, Self

import uvloop

from sayso_bot.demo.drill.proxy import PostgresProxy

Command = Literal["refuse", "go_silent", "resume", "lead_to", "lose_next_commit_reply"]


class ProxyProcess:
    """Use it with `async with`, and give a gate `url`."""

    url: str

    def __init__(self, database_url: str) -> None:
        self._database_url = database_url

    async def __aenter__(self) -> Self:
        self._process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", __file__, self._database_url, stdin=PIPE, stdout=PIPE
        )
        self.url = await self._reply()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._process.kill()
        await self._process.wait()

    async def do(self, command: Command, *arguments: str) -> None:
        """Call this method of `PostgresProxy`, one at a time. Returns once it has taken effect."""
        assert self._process.stdin
        self._process.stdin.write(" ".join((command, *arguments)).encode() + b"\n")
        await self._reply()

    async def _reply(self) -> str:
        assert self._process.stdout
        return (await self._process.stdout.readuntil()).decode().strip()


async def _serve(database_url: str) -> None:
    async with PostgresProxy(database_url) as proxy:
        print(proxy.url, flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            command, *arguments = line.split()
            if effect := getattr(proxy, command)(*arguments):
                await effect.wait()
            print("done", flush=True)


if __name__ == "__main__":
    uvloop.run(_serve(sys.argv[1]))
