"""axe-core finds nothing on any page of the inbox, light or dark. Routes and templates are found, not listed."""

import pkgutil
from importlib import import_module
from pathlib import Path

import jinja2
import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.async_api import expect
from yarl import URL

from sayso_bot.inbox import pages
from tests.support.inbox import question, refunds

pytestmark = pytest.mark.asyncio(loop_scope="module")

TEMPLATES = Path(pages.__file__).parents[1] / "templates"
NO_PAGES = ("/", "/enter/{ticket}", "/resume", "/sign-on", "/sign-on/callback")  # a second address, and redirects
LOOKS = {"light": {"width": 1280, "height": 800}, "dark": {"width": 390, "height": 800}}
SHOP = {"workspace": "/data/shop"}

AUDIT = """async options => {
    document.querySelectorAll("details:not([name])").forEach(folded => folded.open = true);
    const { violations } = await axe.run({ resultTypes: ["violations"], ...options });
    return violations.flatMap(({ id, nodes }) => nodes.map(node => `${id} at ${node.target}: ${node.failureSummary}`));
}"""


def page_paths():
    modules = (import_module(f"{pages.__name__}.{module.name}") for module in pkgutil.iter_modules(pages.__path__))
    paths = (route.path for module in modules for route in module.routes if route.method == "GET")
    # A kept revision is plain text.
    return [path for path in paths if path not in NO_PAGES and not path.endswith("/live") and "/revisions/" not in path]


@pytest.fixture
def rendered(monkeypatch):
    """The names of the templates that have been used, as pages or as parts of one."""
    names, load = set(), jinja2.Environment.get_template

    def noting(environment, name, *args, **options):
        names.add(name)
        return load(environment, name, *args, **options)

    monkeypatch.setattr(jinja2.Environment, "get_template", noting)
    return names


async def fill(gate):
    """Puts something in every list. Gives requests whose pages differ, the one with most to show first."""
    for _ in range(3):
        await gate.approved(tool="read_file", args={"path": "a.txt"}, action=SHOP)
    await gate.ask("read_file", {"path": "b.txt"}, action=SHOP)
    await gate.decide(await gate.ask("execute", {"command": "npm run lint"}, action=SHOP, workflow="w"), "allow_run")
    rejected = await gate.ask("execute", {"command": "rm -rf ~/code"}, action=SHOP, workflow="w")
    (await gate.decide(rejected, "reject", comment="Not that folder")).expect(200)
    await gate.ask("execute", {"command": "git push --force"}, action=SHOP)
    for customer, amount in (("C-7", 130), ("C-8", "12.50")):
        (await gate.claim(await gate.approved(tool="credit", args={"customer": customer, "amount": amount}))).expect(
            200
        )
    change = {"path": "a.py", "old_string": "kept\nold\n", "new_string": "kept\nnew\n"}
    diff = await gate.ask("edit_file", change, action=SHOP, workflow="w")
    refund = {"order": "A1", "amount": 300, "note": "ghp_" + "Ab3dE6gH9" * 4}
    edited = await gate.ask("refund", refund, workflow="w", summary="A broken vase", attachments={"plan": "Pay it"})
    (await gate.decide(edited, "edit", args={"amount": 240})).expect(200)
    return edited, diff, rejected


@pytest.mark.timeout(300)  # some 35 audits, which a busy machine slows tenfold
async def test_every_page_passes_axe_in_light_and_dark(gate, open_inbox, rendered):
    page, found = await open_inbox(), []

    async def audit(name):
        await page.wait_for_load_state()
        for scheme, viewport in LOOKS.items():
            await page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            await page.set_viewport_size(viewport)
            violations = await page.evaluate(AUDIT, {"rules": {"target-size": {"enabled": True}}})
            found.extend(f"{name}, {scheme}: {violation}" for violation in violations)

    async def visit(path, status=200):
        assert (await page.goto(root + path)).status == status, path
        await audit(path or "/")

    root = str(URL(page.url).with_query(None)).removesuffix("/")
    await page.add_init_script(AXE_SCRIPT)
    await visit("")  # an empty queue
    richest, *others = await fill(gate)
    token = URL(await gate.services.sign_ins.new_link("second")).name
    batch = await refunds(gate)
    await gate.decide(batch["items"][0], "reject")
    others.append(await question(gate, options=["Red", "Blue"], free_text=True))
    for path in page_paths():
        await visit(path.format(id=richest["id"], token=token, batch=batch["id"]))
    await page.goto(f"{root}/batches/{batch['id']}")
    await gate.decide(batch["items"][1], "reject")
    await expect(page.get_by_text("This batch has moved on")).to_be_visible()
    for request in others:
        await visit(f"/requests/{request['id']}")
    await visit("/requests/none", 404)

    await page.goto(f"{root}/requests/{richest['id']}")
    await page.get_by_role("button", name="Reveal").click()
    await page.get_by_text("Edit the arguments").click()
    await page.get_by_role("textbox", name="amount").fill("999")
    await page.get_by_role("button", name="Edit", exact=True).click()
    await expect(page.locator("[aria-invalid]")).to_be_visible()
    await audit("a refused edit")

    await page.goto(f"{root}/halt")
    await page.get_by_role("button", name="Halt now").click()
    await expect(page.get_by_role("button", name="Resume all requesters")).to_be_visible()
    await audit("a halt's banner")

    await page.goto(f"{root}/learned/erase")
    await page.get_by_role("button", name="Erase").click()
    await audit("after an erasure")
    await page.context.clear_cookies()
    await visit("", 401)

    assert not found, "\n".join(found)
    # `entering.html` leads on at once, so nobody reads it.
    assert {path.name for path in TEMPLATES.iterdir()} - rendered <= {"entering.html"}
