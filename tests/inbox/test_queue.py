"""The order, counts and filters of the Pending page, and the way from one request to the next."""

import asyncio
import re
from html import unescape

from sayso_bot.inbox.pages import pending
from tests.support.harness import PEOPLE
from tests.support.inbox import Visitor

CONFIG = f"""{PEOPLE}
[tools.wipe]
reversible = false

[routes.slow]
stages = [{{ reviewers = ["first"], timeout = "5m" }}, {{ reviewers = ["second"] }}]

[[rules]]
name = "slow"
when = 'tool == "migrate"'
then = "ask"
route = "slow"
"""
RECOUNT = """
SELECT requester, route, stage, tool, risky, count(*) FROM requests WHERE status = 'pending'
GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5
"""


def listed(page):
    return re.findall(r'<li id="request-(\w+)"', page.html)


async def test_the_most_urgent_come_first_and_filters_count_truly(open_gate):
    gate = await open_gate(CONFIG)
    calm = (await gate.ask("deploy"))["id"]
    risky = (await gate.ask("execute", {"command": "git push --force"}, who="other", expires_in=600))["id"]
    escalating = (await gate.ask("migrate"))["id"]
    visitor = await Visitor.signed_in(gate)

    page = await visitor.get("/inbox")
    assert listed(page) == [escalating, risky, calm]
    for words in ("3 are waiting", "escalates in 5 min", "expires in 10 min", "Forces a push"):
        assert words in page.text
    for query, only in {
        "risk=high": risky,
        "requester=other": risky,
        "tool=+Deploy": calm,
        "route=slow": escalating,
    }.items():
        page = await visitor.get(f"/inbox?{query}")
        assert (listed(page), "1 of 3 waiting fits" in page.text) == ([only], True), query
    assert "3 other requests are still waiting" in (await visitor.get("/inbox?risk=high&tool=%00")).text
    assert (await visitor.get("/inbox?risk=some")).status == 400
    assert escalating not in listed(await (await Visitor.signed_in(gate, "second")).get("/inbox"))

    # Passing over a request keeps the filters, and comes round to the most urgent again.
    for current, query, following in [(escalating, "", risky), (calm, "", escalating), (risky, "?risk=high", "inbox")]:
        assert (await visitor.get(f"/inbox/requests/{current}/next{query}")).path.endswith(following)

    declared, admitted = await gate.ask("wipe"), await gate.ask("export", risk={"sensitivity": "high"})
    assert listed(await visitor.get("/inbox?risk=high")) == [risky, declared["id"], admitted["id"]]


async def test_an_emptied_second_page_says_what_still_waits(gate, monkeypatch):
    monkeypatch.setattr(pending, "PAGE_SIZE", 2)
    *early, last = [await gate.ask() for _ in range(3)]
    visitor = await Visitor.signed_in(gate)
    second = unescape(re.search(r'rel="next" href="(.*?)"', (await visitor.get("/inbox")).html)[1])
    await gate.decide(last)

    page = await visitor.get(second)
    assert ("2 more urgent requests are still waiting" in page.text, "All clear" in page.text) == (True, False)

    # An open page still hears of a row that a more urgent one has pushed off it.
    urgent = await gate.ask(expires_in=60)
    page = await visitor.get(f"/inbox/live?shown={early[1]['id']},{last['id']},junk")
    assert listed(page) == [urgent["id"], early[0]["id"], early[1]["id"]]


async def test_the_counts_hold_while_two_replicas_write(gate, open_gate):
    gates = [gate, await open_gate()]

    async def ask_and_answer(number):
        request = await gates[number % 2].ask(f"tool{number % 5}", who="other" if number % 3 else "agent")
        if number % 4:
            (await gates[number // 2 % 2].decide(request, "approve" if number % 4 == 1 else "reject")).expect(200)

    await asyncio.gather(*map(ask_and_answer, range(40)))
    database = gate.services.database
    counted = await database.fetch("SELECT * FROM queues WHERE waiting <> 0 ORDER BY 1, 2, 3, 4, 5")
    assert list(map(tuple, counted)) == list(map(tuple, await database.fetch(RECOUNT)))
    assert sum(row["waiting"] for row in counted) == 10
