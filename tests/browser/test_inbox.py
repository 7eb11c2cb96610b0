"""A reviewer's day in a real browser."""

import pytest
from playwright.async_api import expect

from tests.support.inbox import question, refunds

pytestmark = pytest.mark.asyncio(loop_scope="module")

with_and_without_scripts = pytest.mark.parametrize("scripts", [True, False], ids=["scripts", "no_scripts"])

PHONE = {"width": 390, "height": 800}
WORKSPACE = {"workspace": "/data/shop"}
IMAGE = '"><img class=planted src=/x onerror=alert(1)>'  # lists leave out a value that has a closing tag
MARKUP = f"</textarea>{IMAGE}<script>alert(2)</script>"


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def follow(page, name):
    await page.get_by_role("link", name=name).click()


async def read_file(gate):
    return await gate.ask("read_file", {"path": "a.txt"}, action=WORKSPACE)


@with_and_without_scripts
async def test_a_reviewer_signs_in_edits_approves_rejects_and_searches(gate, open_inbox, scripts):
    refund, deploy = await gate.ask("refund", {"order": "A1", "amount": 300}), await gate.ask("deploy")
    page = await open_inbox(java_script_enabled=scripts, viewport=PHONE)

    await follow(page, "refund")
    await page.get_by_text("Edit the arguments").click()
    await page.get_by_label("amount").fill("240")
    await press(page, "Edit")
    await expect(page.get_by_text("The changed action still needs approval")).to_be_visible()
    await press(page, "Approve")
    await expect(page.locator(".answered")).to_contain_text("Approved by first")
    approved = await gate.get(refund)
    assert (approved["status"], approved["action"]["args"]) == ("approved", {"order": "A1", "amount": 240})

    await page.get_by_label("Comment").fill("Not on a Friday")
    await press(page, "Reject")
    rejected = await gate.answered(deploy)
    assert (rejected["status"], rejected["comment"]) == ("rejected", "Not on a Friday")
    await expect(page.locator(".answered")).to_contain_text("Rejected by first")

    await follow(page, "History")
    await page.get_by_role("searchbox").fill("friday")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("listitem")).to_have_count(1)
    await expect(page.get_by_role("listitem")).to_contain_text("deploy")


@with_and_without_scripts
async def test_a_forgotten_pattern_asks_again(gate, open_inbox, scripts):
    for _ in range(3):
        await gate.decide(await read_file(gate))
    assert (await read_file(gate))["decided_by"] == ["learned"]
    page = await open_inbox(java_script_enabled=scripts)

    await follow(page, "Learned")
    await expect(page.get_by_role("progressbar", name="3 of 3 approvals")).to_be_visible()
    await press(page, "Forget: read_file")
    await expect(page.get_by_role("status")).to_have_text("Forgotten: read_file.")
    assert (await read_file(gate))["status"] == "pending"


async def test_a_new_request_appears_live_and_is_approved_by_keyboard(gate, open_inbox):
    page = await open_inbox()
    await expect(page.get_by_text("All clear")).to_be_visible()
    request = await gate.ask("deploy", {"service": IMAGE})
    await expect(page.get_by_role("link", name="deploy")).to_contain_text(IMAGE)
    await expect(page.locator(".planted")).to_have_count(0)

    await tab_to(page, page.get_by_role("link", name="deploy"))
    await page.keyboard.press("Enter")
    await tab_to(page, page.get_by_role("button", name="Approve"))
    await page.keyboard.press("Enter")
    assert (await gate.answered(request))["status"] == "approved"
    await expect(page.get_by_text("All clear")).to_be_visible()


async def test_a_draft_outlasts_a_reload_and_signing_in_again_until_it_is_sent(gate, open_inbox):
    refund, page = await gate.ask("refund", {"amount": 300}), await open_inbox()
    await follow(page, "refund")
    await page.get_by_label("Comment").fill("Only the grinder")
    await page.get_by_text("Edit the arguments").click()
    await page.get_by_label("amount").fill("120")

    await page.context.clear_cookies()
    await page.reload()
    await page.goto(await gate.services.sign_ins.new_link("first"))
    await press(page, "Sign in as first")
    await expect(page.get_by_label("Comment")).to_have_value("Only the grinder")
    await page.get_by_text("Edit the arguments").click()  # folds it
    await press(page, "Approve")
    await expect(page.get_by_role("alert")).to_contain_text("Nothing was approved")

    await press(page, "Edit")
    await expect(page.get_by_label("Comment")).to_be_empty()
    edited = await gate.get(refund)
    assert (edited["action"]["args"], edited["comment"]) == ({"amount": 120}, "Only the grinder")


async def test_a_second_tap_answers_nothing_and_no_draft_outlives_its_sign_in(gate, open_inbox):
    refund, page = await gate.ask("refund", {"amount": 300}), await open_inbox()
    animations = await page.context.new_cdp_session(page)
    await animations.send("Animation.enable")
    await animations.send("Animation.setPlaybackRate", {"playbackRate": 0})  # each page stays in its first moment
    await follow(page, "refund")
    approve = page.get_by_role("button", name="Approve", exact=True)
    await expect(approve).to_have_css("pointer-events", "none")
    await animations.send("Animation.setPlaybackRate", {"playbackRate": 1})
    await expect(approve).to_have_css("pointer-events", "auto")

    async def sign_in(reviewer):
        await page.goto(await gate.services.sign_ins.new_link(reviewer))
        await press(page, f"Sign in as {reviewer}")
        await expect(page.get_by_role("button", name="Sign out")).to_be_visible()

    async def keeps_a_draft():
        await page.wait_for_load_state()
        return "Only the grinder" in await page.evaluate("JSON.stringify(localStorage)")

    for ending in ("Sign out", "another reviewer", "Erase my history"):
        await page.goto(f"/inbox/requests/{refund['id']}")
        await page.get_by_label("Comment").fill("Only the grinder")
        await page.goto("/inbox/learned/erase")
        await expect(page.get_by_role("heading", name="Erase your history?")).to_be_visible()
        assert await keeps_a_draft()
        await (sign_in("second") if ending == "another reviewer" else press(page, ending))
        assert not await keeps_a_draft(), ending
        if ending != "Erase my history":
            await sign_in("first")


async def tab_to(page, target):
    for _ in range(20):
        if await target.evaluate("element => element === document.activeElement"):
            return
        await page.keyboard.press("Tab")
    pytest.fail("The keyboard does not reach it.")


async def test_markup_stays_text_and_every_page_fits_a_phone(gate, open_inbox):
    wide = MARKUP + "w" * 100
    texts = {"summary": MARKUP, "evidence": MARKUP, "workflow": MARKUP, "attachments": {"plan": MARKUP}}
    refused = await gate.ask(wide, {MARKUP: MARKUP}, **texts)
    (await gate.decide(refused, "reject", comment=wide)).expect(200)
    await gate.approved(tool="read_file", args={"path": "a.txt"}, action={"workspace": "/data/<img class=planted>"})
    waiting = await gate.ask("refund", {"order": wide, "amount": 5}, action={"target": IMAGE}, **texts)
    page = await open_inbox(viewport=PHONE)

    requests = [f"/requests/{refused['id']}", f"/requests/{waiting['id']}", f"/requests/{waiting['id']}/workflow"]
    for path in ["", *requests, "/history", "/learned", "/learned/decisions", "/burden"]:
        await page.goto(f"/inbox{path}")
        await expect(page.get_by_role("main")).to_contain_text("<img class=planted")
        assert await page.locator(".planted, body script").count() == 0, path
        assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], path


@with_and_without_scripts
async def test_a_batch_and_a_question_are_answered_by_keyboard(gate, open_inbox, scripts):
    batch = await refunds(gate, summary="Refunds for the outage")
    asked = await question(gate, options=["Red", "Blue"], free_text=True)
    page = await open_inbox(java_script_enabled=scripts, viewport=PHONE)

    await follow(page, "Batch")
    await page.get_by_role("checkbox", name="Item 3").press("Space")
    await page.keyboard.press("Enter")  # must not approve
    await page.wait_for_url("**/draft")
    await page.get_by_role("button", name="Approve those switched on").press("Enter")
    await expect(page.locator("#headline")).to_contain_text("2 approved, 1 waiting")
    if scripts:
        await gate.claim(await gate.get(batch["items"][0]))
        await expect(page.get_by_role("article", name="Item 1")).to_contain_text("Started")

    await follow(page, "Next request")
    await page.get_by_role("radio", name="Blue").press("Space")
    await page.get_by_role("button", name="Send answer").press("Enter")
    assert (await gate.answered(asked))["answer"]["choices"] == ["Blue"]
