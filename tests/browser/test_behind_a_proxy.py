"""Signing in and answering through a real nginx that ends TLS."""

import os
import shutil

import pytest
import pytest_asyncio
from playwright.async_api import expect
from yarl import URL

from sayso_bot.demo.drill.ports import ReservedPort
from tests.browser.tls import HOST, running_nginx
from tests.support.harness import PEOPLE, running_gate

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
HOST_HEADERS = {"gates_address": "", "public_name": "proxy_set_header Host $host;"}

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.skipif(NGINX is None, reason="nginx is not installed"),
]


@pytest_asyncio.fixture(loop_scope="module", params=HOST_HEADERS)
async def gate(request, database_url, sayso_home, tmp_path):
    port = ReservedPort()
    async with (
        running_gate(database_url, sayso_home, f'public_url = "https://{HOST}:{port.number}"\n{PEOPLE}') as gate,
        running_nginx(NGINX, tmp_path, port.number, gate.url, HOST_HEADERS[request.param]),
    ):
        yield gate


async def test_a_reviewer_signs_in_answers_and_signs_out_over_tls(gate, open_inbox, tmp_path):
    page = await open_inbox()  # which also fails if any link or redirect leaves the public address
    cookies = await page.context.cookies()
    assert {(each["domain"], each["secure"], each["httpOnly"]) for each in cookies} == {(HOST, True, True)}
    secret_path = URL(page.url).parts[2]

    request = await gate.ask("deploy")
    await expect(page.get_by_role("link", name="deploy")).to_be_visible()  # it arrives live
    await page.goto(f"/inbox/requests/{request['id']}")  # a plain address, as a chat links to it
    await page.get_by_role("button", name="Approve", exact=True).click()
    assert (await gate.answered(request))["decided_by"] == ["first"]
    await expect(page.get_by_role("status").filter(has_text="Approved")).to_be_visible()

    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("You need a sign-in link")
    statuses = [(await page.goto(path)).status for path in (f"/inbox/{secret_path}", "/metrics", "/healthz")]
    assert statuses == [401, 404, 200]
    logged = (tmp_path / "access.log").read_text()
    assert ("/metrics" in logged, "/inbox" in logged) == (True, False)
