"""Makes the README's picture: `make picture`. The suite does not collect this file."""

from base64 import b64encode
from datetime import UTC
from html import escape
from pathlib import Path

import pytest
from playwright.async_api import expect

from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.telegram.render import card_text, keyboard
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.request import Verb
from sayso_gate.model.wall_clock import WallClock

pytestmark = pytest.mark.asyncio(loop_scope="module")

HERE = Path(__file__).parent
PICTURE = HERE.parents[1] / "docs/images/inbox.png"
AT_WORK = {
    "action": {"workspace": "/home/dev/shop"},
    "agent": {"host": "Codex", "project": "shop", "branch": "feat/discounts"},
}
BEFORE = "def total(cart):\n    subtotal = cart.subtotal()\n    return subtotal * (1 + TAX)"
AFTER = BEFORE.replace("cart.subtotal()", "cart.subtotal() - cart.discount()")


def as_html(text):
    """Telegram's entities as spans named after them. Their offsets count UTF-16 units."""
    units, html, at = str(text).encode("utf-16-le"), "", 0
    opening = [(entity.offset, 1, f'<span class="{entity.type}">') for entity in text.entities]
    closing = [(entity.offset + entity.length, 0, "</span>") for entity in text.entities]
    for place, _, tag in sorted(opening + closing, key=lambda mark: mark[:2]):
        html += escape(units[2 * at : 2 * place].decode("utf-16-le")) + tag
        at = place
    return html + escape(units[2 * at :].decode("utf-16-le"))


async def chat_card(gate, request):
    view = await gate.services.rights.masked(await gate.services.requests.load(request["id"]))
    buttons = dict.fromkeys((Verb.APPROVE, Verb.REJECT, Verb.REPLAN), "token")
    card = build_card(CardState(view, buttons, wall_clock=WallClock(UTC)))
    rows = (
        "".join(f'<b class="{key.style}">{escape(key.text)}</b>' for key in row)
        for row in keyboard(card).inline_keyboard
    )
    return f'<p class="message">{as_html(card_text(card))}</p>' + "".join(f'<p class="keys">{row}</p>' for row in rows)


async def test_picture(browser, gate, open_inbox):
    edit = {"path": "shop/pricing.py", "old_string": BEFORE, "new_string": AFTER}
    editing = await gate.ask("edit_file", edit, **AT_WORK)
    deleting = await gate.ask(
        "execute", {"command": "rm -rf ~/code/ build"}, summary="Clean the build folder", **AT_WORK
    )
    inbox = await open_inbox(viewport={"width": 940, "height": 862}, device_scale_factor=1.25)
    await inbox.goto(f"/inbox/requests/{editing['id']}")
    await expect(inbox.get_by_role("button", name="Approve")).to_be_visible()
    screenshot = b64encode(await inbox.screenshot()).decode()

    async with await browser.new_context(viewport={"width": 1380, "height": 902}, device_scale_factor=1.25) as context:
        page = await context.new_page()
        await page.set_content(
            f"<section><h1>Sayso <small>bot</small></h1>{await chat_card(gate, deleting)}</section>"
            f'<img src="data:image/png;base64,{screenshot}">'
        )
        await page.add_style_tag(path=HERE / "picture.css")
        await page.screenshot(path=PICTURE)
