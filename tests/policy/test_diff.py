"""`sayso policy diff`: past requests under two configurations."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from sayso_bot.cli import main
from sayso_bot.server.settings import read_config
from sayso_gate.model.mask import MASK
from sayso_gate.rules.hindsight.diff import Changed, PolicyDiff
from tests.support.harness import PEOPLE

START = datetime(2027, 1, 1, tzinfo=UTC)
NOTE = "(300 characters)"
TOOLS = """
[tools.refund]
effect = "purchase"
amount_arg = "amount"
[tools.lookup]
effect = "read"
sensitivity = "low"
[routes.both]
quorum = 2
stages = [{ reviewers = ["first", "second"] }]
"""
LIMIT = """
[[limits]]
name = "per customer"
when = 'tool == "refund"'
sum = "amount"
per = "args.customer"
max = 100
window = "24h"
then = "deny"
"""


def rule(when, then="deny", more=""):
    return f"[[rules]]\nname = 'to {then}'\nwhen = '{when}'\nthen = '{then}'\n{more}\n"


SMALL = rule('tool == "refund" && amount <= 60', "allow")


def row(tool="mail", kind="created", number=0, hour=0, **fields):
    event = {"kind": kind, "request_id": str(number), "at": START + timedelta(hours=hour), "revision": 1}
    status = "claimed" if kind == "claimed" else "approved"
    return event | {"status": status, "requester": "agent", "tool": tool, "risk": {}} | fields


def cut(tool="mail", **args):
    return row(tool, args=args, conceals=True)


def refund(number, amount, hour=0, customer="c", **fields):
    args = {"amount": amount, "customer": customer}
    return [row("refund", kind, number, hour, args=args, **fields) for kind in ("created", "claimed")]


@pytest.fixture
def findings(tmp_path):
    def config(text):
        (tmp_path / "tried.toml").write_text(PEOPLE + TOOLS + text)
        return read_config(tmp_path / "tried.toml")

    def run(rows, new, old=""):
        diff = PolicyDiff(config(old), config(new), START)
        found = [finding for row in rows for finding in diff.take(row)]
        assert len(found) == len({one.id for one in found})
        return {int(one.id): one.after.verdict if isinstance(one, Changed) else "unknown" for one in found}

    return run


@pytest.mark.parametrize(
    ("new", "past", "expected"),
    [
        (rule('args.body.contains("x")'), cut(body=NOTE), "unknown"),
        (rule('args["body"] == "x"'), cut(body=f"a {MASK}"), "unknown"),
        (rule('args.body.contains("300")'), row(args={"body": NOTE}), "deny"),  # it was sent so
        (rule('tool == "other" && args.body == "x"'), cut(body=NOTE), None),
        (rule('args.to == "args.body"'), cut(body=NOTE, to="b"), None),
        (rule("has(args.body)"), cut(body=NOTE), "deny"),
        (rule('"body" in args'), cut(body=NOTE), "deny"),
        (rule("has(args.force)"), cut(**{"…": "(3 more)"}), "unknown"),
        (rule('args.exists(name, args[name] == "x")'), cut(body=NOTE), "unknown"),
        (rule("args.user.id == 1"), cut(user={"id": 1, "token": MASK}), "deny"),
        (rule("has(args.user.id)"), cut(user="(11 items)"), "unknown"),
        (rule('args.to == "a"') + rule('args.body == "x"', "allow"), cut(body=NOTE, to="a"), "deny"),
        (rule('args.body == "x"') + rule('args.to == "a"', "allow"), cut(body=NOTE, to="a"), "unknown"),
        (rule('args.to == "a" && args.amount > 5'), cut("refund", to="b", amount=MASK), "unknown"),
        (rule("amount > 5"), cut("refund", amount="(not kept)"), "unknown"),
        (rule('target == "prod"'), cut(to="(not kept)") | {"conceals_target": True}, "unknown"),
        (rule('target == "prod"'), cut(to="(not kept)") | {"risk": None}, "unknown"),
        (rule('tool == "mail"', "allow"), cut(to="(not kept)"), "allow"),
        (rule('on_behalf_of == "first"'), row(on_behalf_of="(erased)"), "unknown"),
        (rule('sensitivity == "high"'), row(risk={"sensitivity": "high"}), "deny"),
        (rule('sensitivity == "high"'), row(risk=None), "unknown"),
        (rule('target.contains("/pay/")'), cut("write_file", path="/w/pay/a", content=NOTE), "deny"),
        (rule('target.contains("/pay/")'), cut("write_file", path="/w/a", content=NOTE), None),
        (rule('target.contains("/pay/")'), cut("write_file", path="a", content=NOTE), "unknown"),
        (rule('target.contains("/pay/")'), cut("execute", command="cat a"), "unknown"),
        (rule('target.contains("/pay/")'), cut("execute", command=NOTE), "unknown"),
        ("", cut("lookup", id="1") | {"target": MASK}, "unknown"),
        ("", cut("lookup", body=NOTE) | {"target": "A1"}, None),
        ("", row(erased=True), "unknown"),
        (rule('tool == "mail"', "ask", 'route = "both"'), row(), "ask"),
    ],
)
def test_what_history_lost_is_unknown_only_where_the_verdict_needs_it(findings, new, past, expected):
    assert findings([past], new).get(0) == expected


def test_limits_roll_over_the_claims_that_the_file_would_have_let_through(findings):
    earlier = refund(0, 50, hour=-1)
    first_day = [*refund(1, 60), *refund(2, 50), *refund(3, 0.01, customer=" C"), *refund(4, 60, customer="d")]
    assert findings([*earlier, *first_day, *refund(5, 50, hour=23.5)], SMALL + LIMIT, SMALL) == {1: "deny", 3: "deny"}


def test_an_approval_that_would_not_fit_at_its_claim_is_listed(findings):
    made, claimed = zip(refund(1, 60), refund(2, 60), strict=True)
    assert findings([*made, *claimed], SMALL + LIMIT.replace("deny", "ask"), SMALL) == {2: "ask"}


def test_a_limits_route_that_needs_a_person_denies_without_one(findings):
    route = '[routes.apart]\nself_approval = false\nstages = [{ reviewers = ["first", "second"] }]\n'
    rows = [*refund(1, 101), *refund(2, 101, on_behalf_of="first"), *refund(3, 101, on_behalf_of="(erased)")]
    new = route + LIMIT.replace('"deny"', '"ask"\nroute = "apart"')
    assert findings(rows, new) == {1: "deny", 2: "ask", 3: "unknown"}


@pytest.mark.parametrize("lost", [{"erased": True}, {"args": {"amount": 1, "customer": MASK}, "conceals": True}])
def test_a_total_is_unknown_for_one_window_after_a_lost_claim(findings, lost):
    rows = [refund(1, 1)[1] | lost, *refund(2, 1), *refund(3, 101), *refund(4, 1, hour=25)]
    assert findings(rows, SMALL + LIMIT, SMALL) == {2: "unknown", 3: "deny"}


async def test_the_commands_judge_a_real_gates_history(open_gate, tmp_path):
    gate = await open_gate(PEOPLE + TOOLS + SMALL)
    refunds = [await gate.ask("refund", {"amount": 60, "customer": "c"}) for _ in range(2)]
    for approved in refunds:
        (await gate.claim(approved)).expect(200)
    eased = await gate.ask("ping", {}, on_behalf_of="first")
    await gate.ask("ping", {}, on_behalf_of="second")
    mail = await gate.ask("mail", {"body": "hello"})
    new = tmp_path / "new.toml"
    rules = rule('on_behalf_of == "first" && tool == "ping"', "allow").replace("to allow", "pings")
    rules += rule('tool == "mail" && args.body == "hello"')
    new.write_text(PEOPLE + TOOLS + SMALL + LIMIT + rules + '[credentials.bank]\nvalue = "env:ABSENT"\n')

    async def sayso(*words, config=gate.config_path):
        result = await asyncio.to_thread(CliRunner().invoke, main, [*words, "--config", str(config)])
        assert result.exit_code == 0, result.stderr
        return result.stdout

    answer = json.loads(await sayso("policy", "diff", str(new), "--json"))
    assert [(one["id"], one["before"], one["after"], one["before_route"]) for one in answer["changed"]] == [
        (refunds[1]["id"], "allow", "deny", None),
        (eased["id"], "ask", "allow", "default"),
    ]
    assert [one["id"] for one in answer["unknown"]] == [mail["id"]]
    summary = await sayso("policy", "diff", str(new))
    assert "2 changed, 1 unknown, 2 the same" in summary
    assert summary.index("Laxer: 1") < summary.index("Stricter: 1")

    (tmp_path / "export.jsonl").write_text(await sayso("audit", "export"))
    replayed = await sayso("policy", "replay", str(tmp_path / "export.jsonl"), config=new)
    verdicts = [json.loads(line)["verdict"] for line in replayed.splitlines()]
    assert verdicts == ["allow", "allow", "allow", "ask", "unknown"]


@pytest.mark.parametrize(
    ("past", "expected"),
    [
        (row(args={"to": "a", "copies": 1}), {}),
        (cut(to=NOTE, copies=1), {}),
        (row(args={"to": "a", "copies": 1.5}), {0: "deny"}),
        (cut(to=NOTE), {0: "deny"}),
        (cut(to="a", copies=1, body=NOTE), {0: "deny"}),
        (cut(to="a", copies=MASK), {0: "unknown"}),
        (cut(to="(not kept)", copies=1), {0: "unknown"}),
        (cut(to="a", **{"…": "(3 more)"}), {0: "unknown"}),
    ],
)
def test_what_new_params_would_refuse_is_denied(findings, past, expected):
    assert findings([past], '[tools.mail]\nparams = { to = "string", copies = "integer" }') == expected
