"""Single sign-on through oidc-provider-mock, which is on another site: `localhost`, where the gate is on 127.0.0.1."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from oidc_provider_mock import User, run_server_in_thread
from playwright.async_api import expect

from sayso_bot.demo.drill.ports import ReservedPort
from tests.browser.conftest import PATIENCE_MS
from tests.browser.test_accessibility import AUDIT
from tests.support.harness import REQUESTERS, running_gate

pytestmark = pytest.mark.asyncio(loop_scope="module")

USERS = [User(sub=name, claims={"email": f"{name}@example.com", "email_verified": True}) for name in ("dana", "eve")]


async def test_a_reviewer_comes_back_to_the_request_and_a_stranger_stays_out(
    browser, database_url, sayso_home, monkeypatch
):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # for the provider, which has no TLS
    port = ReservedPort()
    with run_server_in_thread(require_nonce=True, user_claims=USERS) as provider:
        config = f"""public_url = "http://127.0.0.1:{port.number}"
            {REQUESTERS}
            [reviewers.first]
            email = "dana@example.com"
            [sign_on]
            issuer = "http://localhost:{provider.server_port}"
            client_id = "sayso"
            client_secret = "any-will-do"
            required = true
            """
        async with (
            running_gate(database_url, sayso_home, config, port=port.number) as gate,
            await browser.new_context(base_url=gate.url) as context,
        ):
            context.set_default_timeout(PATIENCE_MS)
            page, request = await context.new_page(), await gate.ask("deploy")

            async def sign_on(name):
                await page.get_by_role("link", name="Continue with single sign-on").click()
                await page.get_by_role("button", name=name).first.click()

            await page.add_init_script(AXE_SCRIPT)
            await page.goto("/inbox")
            assert await page.evaluate(AUDIT, {}) == []
            await sign_on("eve")
            await expect(page.get_by_role("alert")).to_contain_text("you are not a reviewer here")

            await page.goto(f"/inbox/requests/{request['id']}")
            await sign_on("dana")
            await page.get_by_role("button", name="Approve", exact=True).click()
            assert (await gate.answered(request))["decided_by"] == ["first"]
            await expect(page.get_by_role("status").filter(has_text="Approved")).to_be_visible()

            await page.get_by_role("button", name="Sign out").click()
            await sign_on("dana")
            await expect(page.get_by_role("button", name="Sign out")).to_be_visible()
