"""Working through the queue in a real browser."""

import asyncio

import pytest
from playwright.async_api import expect

pytestmark = pytest.mark.asyncio(loop_scope="module")

SETTLING_MS = 400
RECORD_NOTIFICATIONS = """
document.hasFocus = () => false;
window.Notification = class {
  static permission = "granted";
  static requestPermission = async () => "granted";
  constructor(title, { body }) { window.notified = body; }
};
undefined; // or Playwright would call the class
"""


async def settled(page):
    await page.wait_for_load_state()
    await page.clock.run_for(SETTLING_MS)
    await expect(page.locator("#keys[data-settled]")).to_be_visible()


async def stop_the_clock(page):
    await page.clock.install(time=0)
    await page.clock.pause_at(3600)
    await page.goto("/inbox")


async def test_a_queue_of_fifty_is_cleared_in_150_keys(gate, open_inbox):
    requests = [await gate.ask("deploy", {"service": f"shop-{number}"}) for number in range(50)]
    page = await open_inbox()
    await stop_the_clock(page)

    keys = ["o", *"aaaar" * 10]
    for key in keys:
        await settled(page)
        async with page.expect_navigation():
            await page.keyboard.press(key)

    await expect(page.get_by_text("All clear")).to_be_visible()
    answered = await asyncio.gather(*map(gate.get, requests))
    assert [request["status"] for request in answered] == (["approved"] * 4 + ["rejected"]) * 10
    assert len(keys) <= 150


async def test_a_key_approves_only_what_was_seen_and_meant(gate, open_inbox):
    request = await gate.ask("write", {"text": "\n".join(f"line {number} of a long text" for number in range(120))})
    page = await open_inbox()
    await stop_the_clock(page)
    async with page.expect_navigation():
        await page.keyboard.press("j")
        await page.keyboard.press("o")
    await page.evaluate("addEventListener('submit', (event) => { event.preventDefault(); window.sent = true }, true)")

    await page.keyboard.down("r")  # too soon
    await settled(page)
    await page.keyboard.down("r")  # held
    await page.keyboard.up("r")
    await page.get_by_label("Use keys").uncheck()
    await page.keyboard.press("r")
    await page.get_by_label("Use keys").check()
    await page.get_by_role("textbox").first.press_sequentially("ar")  # which also jumps over the action's middle
    await page.evaluate("document.activeElement.blur()")
    await page.keyboard.press("a")
    await expect(page.get_by_text("there is more to read")).to_be_visible()
    assert await page.evaluate("window.sent") is None

    await page.reload()
    while not await page.get_by_text("That is the end of the action").is_visible():
        await settled(page)
        await page.keyboard.press("a")
    await expect(page.get_by_text("line 119").last).to_be_in_viewport()
    assert (await gate.get(request))["status"] == "pending"
    await settled(page)
    await page.keyboard.press("a")
    assert (await gate.answered(request))["status"] == "approved"


async def test_rows_hold_still_and_the_page_says_what_has_happened(gate, open_inbox):
    answered, _ = await gate.ask("answered"), await gate.ask("waiting")
    page = await open_inbox(viewport={"width": 390, "height": 800})
    await page.evaluate(RECORD_NOTIFICATIONS)
    await page.get_by_label("Notify me").check()
    row = page.get_by_role("link", name="waiting").last
    place = await row.bounding_box()

    await gate.decide(answered)
    for _ in range(3):
        await gate.ask("urgent", expires_in=60)
    await expect(page.get_by_role("link", name="Show 3 new")).to_be_visible()
    await expect(page.get_by_role("link", name="answered")).to_contain_text("No longer waiting")
    assert await page.evaluate("window.notified") == "3 new requests are waiting."

    await page.context.set_offline(True)
    await expect(page.get_by_text("The gate is not answering")).to_be_visible()
    assert await row.bounding_box() == place
    await page.context.set_offline(False)
    await page.keyboard.press("u")
    await expect(page.get_by_role("listitem")).to_contain_text(["urgent"] * 3 + ["waiting"])
