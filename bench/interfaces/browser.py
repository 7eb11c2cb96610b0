"""A reviewer who is signed in to the inbox."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import click

from sayso_bot.demo.drill.process import GateProcess

_FIELD = re.compile(r'<input type="(?:hidden|checkbox)" name="([^"]+)" value="([^"]*)"')


class Browser:
    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session = session
        self._inbox = f"{url}/inbox"

    async def load(self, path: str) -> str:
        async with self._session.get(self._inbox + path) as response:
            page = await response.text()
        if "Sign out" not in page:
            raise click.ClickException(f"/inbox{path} was not shown to a signed-in reviewer.")
        return page

    async def submit(self, path: str, page: str, **typed: str) -> None:
        """Send the fields that `page` holds, and load the page that follows."""
        async with self._session.post(self._inbox + path, data=dict(_FIELD.findall(page)) | typed) as response:
            await response.read()


@asynccontextmanager
async def signed_in(gate: GateProcess) -> AsyncIterator[Browser]:
    status, link = await gate.command("link", "bench")
    if status:
        raise click.ClickException(link)
    cookies = aiohttp.CookieJar(unsafe=True)  # or it would keep none from an IP address
    async with aiohttp.ClientSession(
        cookie_jar=cookies, headers={"Origin": gate.url}, raise_for_status=True
    ) as session:
        (await session.post(link.strip())).release()
        yield Browser(session, gate.url)
