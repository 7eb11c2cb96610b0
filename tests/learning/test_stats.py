"""The report on reviewers' burden: through the API, the command line and /metrics."""

import asyncio
import json

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from sayso_bot.cli import main
from sayso_gate.features.stats import report as reports
from sayso_gate.features.stats.relaxing import relaxable
from sayso_storage.stats import UnrefusedTool
from tests.support.clock import StillClock
from tests.support.harness import PEOPLE, TWO_STAGES

TOOLS = """
[tools]
clock = { effect = "read", sensitivity = "low" }
search = { effect = "read", learn = false }
label = { effect = "write", reversible = true }
wipe = { effect = "delete" }
"""


async def stats(gate, who="first", since=""):
    return (await gate.call(who, "GET", f"/v1/stats?since={since}")).expect(200)


async def scrape(gate):
    async with gate.session.get(f"{gate.url}/metrics") as response:
        assert (response.status, response.content_type) == (200, "text/plain")
        return await response.text()


async def command(gate, *words):
    return await asyncio.to_thread(CliRunner().invoke, main, ["stats", "--config", str(gate.config_path), *words])


async def read_file(gate):
    return await gate.ask("read_file", {"path": "/data/x/a.txt"}, action={"workspace": "/data/x"})


async def test_the_report_counts_what_happened_and_a_reviewer_sees_only_what_reached_them(open_gate):
    gate = await open_gate(TWO_STAGES + TOOLS, clock=StillClock())
    await gate.ask("clock", action={"target": "utc"})
    for _ in range(3):
        (await gate.decide(await read_file(gate))).expect(200)
    await read_file(gate)
    slow = await gate.ask("wipe", workflow="w")
    ignored = await gate.ask("wipe", {"decided_by": ["policy"], "text": "\\u0000"})
    gate.clock.advance(100)
    (await gate.decide(slow, "reject")).expect(200)
    await gate.ask("wipe", workflow="w")
    gate.clock.advance(600)
    (await gate.decide(ignored | {"digest": "old"}, who="second")).expect(409)  # its stage has opened
    gate.clock.advance(1300)
    await gate.until(ignored, status="expired")

    report = await stats(gate)
    expected = {"total": 8, "asked": 5, "policy": 1, "learned": 1, "repeated": 1, "escalated": 1, "expired": 1}
    assert report["requests"].items() >= (expected | {"automatic_share": 0.25}).items()
    assert report["decisions"].items() >= {"total": 4, "approved": 3, "rejected": 1}.items()
    assert report["decisions"]["median_seconds"] < 70 <= report["decisions"]["p90_seconds"]
    assert {"up_to_seconds": 300, "decisions": 1} in report["spread"]
    assert [(one["reviewer"], one["interruptions"]) for one in report["people"]] == [("first", 5), ("second", 1)]
    assert report["most_rejected"] == [{"tool": "wipe", "rejected": 1, "decisions": 1}]
    assert (len(report["days"]), sum(day["requests"]["total"] for day in report["days"])) == (8, 8)

    second, outsider = await stats(gate, "second"), await stats(gate, "outsider")
    assert all(second[part] == report[part] for part in ("requests", "decisions", "people", "most_rejected"))
    assert (outsider["requests"]["total"], outsider["people"]) == (0, [])
    assert (await gate.call("agent", "GET", "/v1/stats")).status == 403

    gate.clock.advance(8 * 86400)
    await gate.approved()
    assert [(await stats(gate, since=since))["decisions"]["total"] for since in ("", "30D")] == [1, 5]


async def test_a_team_agrees_on_a_pattern_until_one_of_them_refuses_it(gate):
    await gate.decide(await read_file(gate))
    assert (await stats(gate))["agreed"] == []
    await gate.decide(await read_file(gate), who="second")
    [agreed] = (await stats(gate))["agreed"]
    assert (agreed["pattern"], agreed["reviewers"], agreed["approved"]) == ("read_file", ["first", "second"], 2)
    await gate.decide(await read_file(gate), "reject")
    assert (await stats(gate))["agreed"] == []


async def test_deleted_decisions_drop_out_at_once(gate):
    for who in ("first", "second"):
        await gate.decide(await read_file(gate), who=who)
    assert (await stats(gate))["decisions"]["total"] == 2
    for table in ("decisions", "marks"):
        await gate.services.database.fetch(f"DELETE FROM {table} WHERE reviewer = 'second'")
    report = await stats(gate)
    assert ([one["decisions"]["total"] for one in report["people"]], report["agreed"]) == ([1, 0], [])


async def test_only_a_low_risk_tool_that_was_never_refused_is_named_as_relaxable(open_gate, monkeypatch):
    monkeypatch.setattr(reports, "LEAST_APPROVALS", 2)
    gate = await open_gate(PEOPLE + TOOLS)
    for number in range(2):
        for tool in ("search", "label", "wipe", "execute", "call_service", "raised", "a\x1b]b"):
            await gate.approved(tool=tool, args={"n": number}, risk={"reversible": False} if tool == "raised" else None)
    await gate.decide(await gate.ask("label"), "reject")

    undeclared, search = (await stats(gate))["relaxable"]
    assert undeclared["mend"].startswith('Under [tools."a\\u001b]b"], declare its effect')
    assert search["mend"].startswith('Under [tools.search], set sensitivity = "low"')
    printed = (await command(gate)).output
    assert search["mend"] in printed
    assert "\x1b" not in printed
    assert json.loads((await command(gate, "--json")).output)["relaxable"] == [undeclared, search]


async def test_a_tool_that_has_since_become_high_risk_is_not_relaxable(open_gate):
    rule = '[[rules]]\nname = "big"\nwhen = "tool == \'search\' && args.limit > 9"\nthen = "ask"'
    config = (await open_gate(PEOPLE + TOOLS + rule)).services.rights.config
    found = {tool: relaxable(config, UnrefusedTool(tool, 99, ["agent"])) for tool in ("search", "wipe", "label")}
    assert [tool for tool, mend in found.items() if mend] == ["label"]


async def test_a_window_that_cannot_be_read_is_refused_with_the_cause(gate):
    for since in ("soon", "7", "0d", "9999-01-01", "0001-01-01", "99999d"):
        assert (await gate.call("first", "GET", f"/v1/stats?since={since}")).refusal == (422, "bad_since")
    result = await command(gate, "--since", "soon")
    assert (result.exit_code, "like 24h or 30d" in result.output) == (1, True)


async def test_metrics_agree_across_replicas_and_hold_no_name_or_requester_text(open_gate):
    gate, replica = await open_gate(PEOPLE + TOOLS), await open_gate(PEOPLE + TOOLS)
    for tool in ("wipe", "private-name"):
        await gate.decide(await gate.ask(tool, {"note": "private-value"}), "reject")
    text = await scrape(gate)
    assert text == await scrape(replica)
    assert not any(word in text for word in ("private", '"first"', "agent"))
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["sayso_requests", "asked"] == values["sayso_decisions", "rejected"] == 2
    assert values["sayso_tool_rejections", "wipe"] == 1


@pytest.mark.parametrize(("seconds", "asked"), [(50, 0), (5000, 1)])
async def test_scrapes_share_a_reading_for_a_time_that_follows_its_cost(still_gate, monkeypatch, seconds, asked):
    gate, sum_up = still_gate, reports.sum_up

    async def slowly(*args, **options):
        gate.clock.advance(2)
        return await sum_up(*args, **options)

    monkeypatch.setattr(reports, "sum_up", slowly)
    await scrape(gate)
    await gate.ask()
    gate.clock.advance(seconds)
    assert f'sayso_requests{{settled="asked"}} {asked}.0' in await scrape(gate)
