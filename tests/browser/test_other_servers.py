"""A browser sends a host's cookies to all its ports. Another server there must gain nothing by them."""

import pytest
import pytest_asyncio
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from playwright.async_api import expect
from yarl import URL

from tests.support.inbox import Visitor

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(loop_scope="module")
async def neighbour(gate):
    """Answers every path with a link to the inbox's history, and keeps the cookies and referrers that it gets."""

    async def answer(http):
        server.cookies |= http.cookies
        server.referrers.add(http.headers.get("Referer", ""))
        return web.Response(text=f'<a href="{gate.url}/inbox/history?q=x">Inbox</a>', content_type="text/html")

    server = RawTestServer(answer)
    server.cookies, server.referrers = {}, set()
    async with server:
        yield server


async def assert_gains_nothing(gate, neighbour, page):
    for path in ("/", "/inbox", "/inbox/resume", "/inbox/~0/"):
        await page.goto(str(neighbour.make_url(path)))
    assert not any("~" in referrer for referrer in neighbour.referrers if referrer.startswith(gate.url))
    for value in neighbour.cookies.values():
        for path in ("/inbox", "/inbox/~0", f"/inbox/enter/{value}", f"/inbox/sign-in/{value}"):
            answer = await Visitor(gate).get(path, Cookie=f"sayso_sign_in={value}; sayso_browser={value}")
            assert answer.status == 401


async def test_another_server_gains_nothing_and_bookmarks_and_links_work_without_scripts(gate, open_inbox, neighbour):
    request = await gate.ask("deploy")
    page = await (await open_inbox(java_script_enabled=False)).context.new_page()
    await assert_gains_nothing(gate, neighbour, page)

    await page.goto(str(neighbour.make_url("/").with_host("localhost")))  # another site altogether
    await page.get_by_role("link").click()
    await expect(page.get_by_role("searchbox")).to_have_value("x")
    await page.goto(f"/inbox/requests/{request['id']}")
    bookmark = page.url

    await page.goto(await gate.services.sign_ins.new_link("first"))
    await page.get_by_role("button", name="Sign in").click()
    await page.goto(bookmark)
    assert page.url != bookmark  # that sign-in has ended, and the new one has another path
    await page.get_by_role("button", name="Approve", exact=True).click()
    assert (await gate.answered(request))["decided_by"] == ["first"]

    await page.get_by_role("button", name="Sign out").click()
    assert [(await page.goto(address)).status for address in ("/inbox", bookmark)] == [401, 401]


async def test_a_browser_trades_in_a_cookie_for_the_plain_addresses(gate, browser, neighbour):
    cookie = await gate.services.sign_ins.redeem(URL(await gate.services.sign_ins.new_link("first")).name)
    async with await browser.new_context() as context:
        await context.add_cookies([{"name": "sayso_sign_in", "value": cookie, "domain": "127.0.0.1", "path": "/inbox"}])
        page = await context.new_page()
        await page.goto(f"{gate.url}/inbox/learned")
        await expect(page.get_by_role("heading", level=1)).to_have_text("Learned")
        await assert_gains_nothing(gate, neighbour, page)


async def test_a_plain_address_works_with_the_cache_off_until_the_sign_in_ends(gate, open_inbox):
    page = await open_inbox()
    await page.wait_for_load_state()
    await page.route("**/never", lambda route: route.abort())  # any route switches the cache off

    await page.goto("/inbox/history?q=x", wait_until="commit")
    await expect(page.get_by_role("searchbox")).to_have_value("x")

    gate.clock.advance(8 * 24 * 3600)
    await page.goto("/inbox", wait_until="commit")
    await page.wait_for_url("**/resume")
    await expect(page.get_by_role("heading")).to_have_text("You need a sign-in link")
