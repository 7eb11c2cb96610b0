"""A reader with an empty home, and a way to sign in to their inbox."""

from functools import partial

import aiohttp
import pytest

from tests.guides.reader import Reader
from tests.guides.reviewers import InInbox


@pytest.fixture
async def reader(user):
    reader = Reader(user)
    yield reader
    await reader.close()
    assert not reader.unread, f"The test stopped before {reader.unread[0][1]}."


@pytest.fixture
async def sign_in():
    """`await sign_in(link)` gives a reviewer with a browser of their own."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        yield partial(InInbox.by_link, session=session)
