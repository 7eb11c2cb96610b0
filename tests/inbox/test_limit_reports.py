"""What people see of limits: on a request, in the inbox, through the API and with `sayso limits`."""

import asyncio
import json

from click.testing import CliRunner

from sayso_bot.cli import main
from sayso_storage import limits
from tests.support.harness import key_of
from tests.support.inbox import Visitor

TOKEN = "ghp_" + "Ab3dE6gH9" * 4


def limit(name, per, when="true", route=None):
    settings = f"name = '{name}'\nwhen = '{when}'\nsum = 'args.amount'\nmax = 100\nwindow = '24h'\nthen = 'ask'\n"
    return f"[[limits]]\n{settings}" + (f"per = '{per}'\n" if per else "") + (f"route = '{route}'\n" if route else "")


TWO_TEAMS = f"""
[requesters.agent]
key = "{key_of("agent")}"
[requesters.other]
key = "{key_of("other")}"
route = "support"
[reviewers]
first.key = "{key_of("first")}"
second.key = "{key_of("second")}"
finance.key = "{key_of("finance")}"
outsider.key = "{key_of("outsider")}"
[routes]
default.stages = [{{ reviewers = ["first"] }}]
support.stages = [{{ reviewers = ["second"] }}]
finance.stages = [{{ reviewers = ["finance"] }}]
[tools.charge]
secret_args = ["pin"]
[[rules]]
name = "small"
when = 'args.amount <= 80'
then = "allow"
{limit("customers", "args.customer", 'tool == "refund"', "finance")}
{limit("requesters", "requester", 'tool == "refund"')}
{limit("shop", "args.customer", 'tool == "refund" && requester == "agent"')}
{limit("pins", "args.pin", 'tool == "charge" && requester == "agent"')}
"""


async def spend(gate, tool="refund", who="agent", **args):
    request = await gate.ask(tool, args, who=who, claim_key="a-claim-key-for-tests")
    assert request["status"] == "claimed"


async def totals_for(gate, reviewer, query=""):
    report = (await gate.call(reviewer, "GET", f"/v1/limits{query}")).expect(200)
    return {item["name"]: {total["per"]: total["used"] for total in item["totals"]} for item in report["items"]}


async def sayso_limits(gate, *options):
    result = await asyncio.to_thread(CliRunner().invoke, main, ["limits", "--config", str(gate.config_path), *options])
    assert result.exit_code == 0, result.output
    return result.stdout


async def test_reviewers_see_only_the_totals_that_their_routes_entitle_them_to(open_gate):
    gate = await open_gate(TWO_TEAMS)
    await spend(gate, customer="<b>Ann</b>", amount=80)
    await spend(gate, who="other", customer="Bob", amount=5)

    own = {"customers": {}, "requesters": {"agent": "80"}, "shop": {"<b>Ann</b>": "80"}, "pins": {}}
    assert await totals_for(gate, "first") == own
    assert await totals_for(gate, "second") == {"customers": {}, "requesters": {"other": "5"}}
    assert await totals_for(gate, "finance") == {"customers": {"<b>Ann</b>": "80", "Bob": "5"}}
    assert await totals_for(gate, "finance", "?top=1") == {"customers": {"<b>Ann</b>": "80"}}
    assert await totals_for(gate, "outsider") == {}
    assert (await gate.call("agent", "GET", "/v1/limits")).status == 403

    page = await (await Visitor.signed_in(gate)).get("/inbox/limits")
    assert "<b>Ann</b> 80 of 100" in " ".join(page.text.split())
    assert "Its totals are not shown" in page.text
    assert "Bob" not in page.html

    over = await gate.ask("refund", {"customer": "<b>ann</b>", "amount": 50})
    card = await (await Visitor.signed_in(gate, "finance")).open(over)
    assert "customers: 80 of 100 in the 24 hours to" in card.text
    assert "this makes 130 · for <b>ann</b>" in card.text


async def test_a_total_that_is_kept_by_a_secret_does_not_show_it(open_gate):
    gate = await open_gate(TWO_TEAMS)
    for tool, args, who in (("charge", {"pin": 73}, "first"), ("refund", {"customer": TOKEN}, "finance")):
        await spend(gate, tool, amount=80, **args)
        over = await gate.ask(tool, args | {"amount": 50})
        use = (await gate.call(who, "GET", f"/v1/requests/{over['id']}")).expect(200)["limits"][0]
        assert (use["per"], use["used"]) == ("⟦masked⟧", "80")
    assert (await totals_for(gate, "first"))["pins"] == {None: "80"}
    assert TOKEN[8:].lower() not in (await sayso_limits(gate)).lower()


async def test_the_operator_sees_every_total_and_acknowledges_a_restore(open_gate):
    gate = await open_gate(TWO_TEAMS)
    await spend(gate, who="other", customer="Bob", amount=12.5)
    await limits.hold(gate.services.database, even_if_unused=True)

    text = await sayso_limits(gate)
    assert "12.5  100  Bob" in text
    assert "`sayso limits --acknowledge`" in text
    assert "counts as reached" in (await (await Visitor.signed_in(gate)).get("/inbox/limits")).text
    report = json.loads(await sayso_limits(gate, "--acknowledge", "--json"))
    assert (report["held"], report["items"][0]["totals"]) == (False, [{"per": "Bob", "used": "12.5"}])
    await spend(gate, customer="Bob", amount=1)
