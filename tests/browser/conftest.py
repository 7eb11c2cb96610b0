"""Headless Chromium, from PATH or SAYSO_TEST_BROWSER, on a real gate. A module's tests share one browser and loop."""

import os
import shutil
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.browser.tls import HOST, TRUST
from tests.support.harness import PEOPLE, running_gate

PATIENCE_MS = 20_000
CONFIG = f"""{PEOPLE}
[tools.refund]
effect = "purchase"
editable = {{ amount = "new > 0 && new <= old" }}
[[limits]]
name = "credits per customer"
when = 'tool == "credit"'
sum = "args.amount"
per = "args.customer"
max = 100
window = "24h"
then = "ask"
"""
# No other name resolves, so neither a page nor the browser's own services can reach beyond this computer.
OFFLINE = [
    f"--host-resolver-rules=MAP localhost 127.0.0.1, MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
]

expect.set_options(timeout=PATIENCE_MS)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    name = os.environ.get("SAYSO_TEST_BROWSER", "chromium")
    if not (program := shutil.which(name)):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"The browser tests need `{name}`. Install Chromium, or name it in SAYSO_TEST_BROWSER.")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program, args=[*OFFLINE, TRUST]) as browser,
    ):
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def gate(database_url, sayso_home):
    async with running_gate(database_url, sayso_home, CONFIG) as gate:
        yield gate


@pytest_asyncio.fixture(loop_scope="module")
async def open_inbox(browser, gate):
    """`await open_inbox()` signs `first` in. A script error, CSP violation or outside request fails the test."""
    faults, url = [], gate.services.rights.config.public_url or gate.url

    def on_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith(f"{url}/"):
            faults.append(request.url)

    async with AsyncExitStack() as stack:

        async def sign_in(**options):
            context = await stack.enter_async_context(await browser.new_context(base_url=url, **options))
            context.set_default_timeout(PATIENCE_MS)
            page = await context.new_page()
            page.on("console", on_console)
            page.on("request", on_request)
            page.on("pageerror", lambda error: faults.append(error.message))
            await page.goto(await gate.services.sign_ins.new_link("first"))
            await page.get_by_role("button", name="Sign in").click()
            await expect(page.get_by_role("navigation").first).to_be_visible()
            return page

        yield sign_in
    assert faults == []
