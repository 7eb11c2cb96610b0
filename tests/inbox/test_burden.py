"""Reviewer burden as charts."""

from sayso_bot.inbox.charts import Block, stacked
from tests.support.harness import TWO_STAGES
from tests.support.inbox import Visitor


def test_blocks_stack_from_the_bottom_in_proportion_to_a_round_top():
    chart = stacked([("Monday", {"a": 8, "b": 0, "c": 10}), ("Tuesday", {"a": 0, "b": 0, "c": 0})])
    assert chart.top == 20
    assert [column.blocks for column in chart.columns] == [[Block("a", 60, 40), Block("c", 10, 50)], []]
    assert chart.columns[-1].x + chart.column_width < 100


async def test_charts_come_with_their_figures_as_text_and_cover_only_the_reviewers_routes(open_gate):
    gate = await open_gate(TWO_STAGES)
    await gate.ask("drop")
    visitor = await Visitor.signed_in(gate)
    assert "no answers yet" in (await visitor.get("/inbox/burden")).text
    await gate.approved()
    await gate.decide(await gate.ask("wipe"), "reject")

    page = await visitor.get("/inbox/burden")
    words = " ".join(page.text.split())
    assert "Asked a person: 3 of 3 in all" in words
    assert "Reviewer Asked Answers Median first 3 2" in words
    assert "Most rejected wipe 1 of 1" in words
    # The chart needs no inline style, and no script beyond the one that every page has for its forms.
    assert not any("style" in attributes or tag == "style" for tag, attributes in page.tags)
    assert [attributes.get("src") for tag, attributes in page.tags if tag == "script"] == ["/inbox/static/forms.js"]
    lead, outsider = [await (await Visitor.signed_in(gate, who)).get("/inbox/burden") for who in ("second", "outsider")]
    assert "Reviewer Asked Answers Median first 3 2" in " ".join(lead.text.split())
    assert "No requests" in outsider.text


async def test_a_period_is_that_many_days(still_gate):
    gate = still_gate
    await gate.approved()
    gate.clock.advance(10 * 86400)
    visitor = await Visitor.signed_in(gate)
    assert "No requests in these 7 days" in (await visitor.get("/inbox/burden")).text
    month = await visitor.get("/inbox/burden?days=30")
    by_day = month.html.partition("<details>")[2].partition("</details>")[0]
    assert (by_day.count('scope="row"'), by_day.count("<td>1</td>")) == (30, 1)
    assert (await visitor.get("/inbox/burden?days=9999")).status == 422
