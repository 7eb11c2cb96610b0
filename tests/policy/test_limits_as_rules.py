"""Limits as the configuration has them, and what an action adds to each. No totals are kept here."""

import json
import pickle
from decimal import Decimal

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from sayso_bot.cli import main
from sayso_bot.server.settings import read_config
from sayso_gate.model.action import Action
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config import ConfigError
from sayso_gate.rules.config.rights import changes_between, fingerprint_of, settings_of
from sayso_gate.rules.policy.assess import assess
from sayso_gate.rules.policy.limits import charges_of
from sayso_gate.rules.transitions.limits import limited
from tests.support.harness import PEOPLE

SHOP = f"""{PEOPLE}
[tools.refund]
amount_arg = "amount"
[tools.credit]
amount_arg = "amount"
[tools.mail]
"""
PER_CUSTOMER = {
    "name": '"refunds"',
    "when": """'tool == "refund"'""",
    "sum": '"amount"',
    "per": '"args.customer"',
    "max": "100",
    "window": '"24h"',
    "then": '"ask"',
}


def limit(**changes):
    return "[[limits]]\n" + "".join(f"{key} = {value}\n" for key, value in (PER_CUSTOMER | changes).items() if value)


@pytest.fixture
def written(tmp_path):
    def write(*limits):
        path = tmp_path / "sayso.toml"
        path.write_text(SHOP + "".join(limits))
        return path

    return write


@pytest.fixture
def charge(written):
    """The charge of a refund, by a configuration that has been to a worker process and back."""

    def of(args, tool="refund", **changes):
        config = pickle.loads(pickle.dumps(read_config(written(limit(**changes)))))
        return next(iter(charges_of(config, "agent", Action(tool, args))), None)

    return of


def test_reaching_the_maximum_exactly_is_within_it(charge):
    made = charge({"amount": 0.1, "customer": "a"}, max="0.3")
    assert made.fits(Decimal("0.2"))
    assert not made.fits(Decimal("0.2" + "0" * 35 + "1"))


def test_decimal_text_keeps_every_digit(charge):
    assert not charge({"amount": "100." + "0" * 30 + "1", "customer": "a"}).fits(Decimal(0))


@pytest.mark.parametrize("part", ["amount", "customer"])
@pytest.mark.parametrize("value", [..., None, -1, "-0.01", True, " ", [1], {"a": 1}])
def test_what_cannot_be_read_counts_as_over(charge, part, value):
    args = {name: sent for name, sent in {"amount": 1, "customer": "a", part: value}.items() if sent is not ...}
    assert not charge(args).fits(Decimal(0))


@pytest.mark.parametrize(
    ("spellings", "per"),
    [
        ((7, 7.0, "7", " 7.00\n", "\uff17"), "7"),
        ((0, -0.0), "0"),
        ((100, "100.0"), "100"),
        (("Maß ", "MASS", "\ufeff mass", "ma\u200bss"), "mass"),
    ],
)
def test_one_customer_has_one_total(charge, spellings, per):
    assert {charge({"amount": 1, "customer": customer}).per for customer in spellings} == {per}


def test_a_limit_without_a_sum_counts_calls_in_one_total(charge):
    made = charge({}, sum=None, per=None, max="2")
    assert (made.fits(Decimal(1)), made.fits(Decimal(2)), made.per) == (True, False, "")


def test_a_sum_may_be_any_expression(charge):
    assert charge({"to": ["a", "b"], "customer": "a"}, sum='"size(args.to)"').amount == 2


def test_a_condition_that_fails_matches(charge):
    assert charge({}, "mail") is None
    assert charge({}, "mail", when="'args.urgent'") is not None


def test_a_command_counts_anywhere_in_its_line(charge):
    pushes = {"when": """'tool == "execute" && args.command.startsWith("git push")'""", "sum": None, "per": None}
    assert charge({"command": "cd app && git push"}, "execute", **pushes).amount == 1
    assert charge({"command": "cd app && git log"}, "execute", **pushes) is None


@pytest.mark.parametrize(
    ("key", "changes"),
    [
        *(("max", {"max": value}) for value in ("-1", "true", "nan", "inf", '"1,200"', '"100 EUR"')),
        ("max", {"max": "2.5", "sum": None}),
        *(("window", {"window": value}) for value in ("24", '"0s"', '"daily"')),
        *(("sum", {"sum": value}) for value in ('"price"', '"amount > 1"', '""', "5")),
        *(("per", {"per": value}) for value in ('"customer"', '"args"', '"[tool, requester]"')),
        ("when", {"when": "'tool = 1'"}),
        ("then", {"then": '"allow"'}),
        ("route", {"route": '"nowhere"'}),
        ("route", {"route": '"default"', "then": '"deny"'}),
        ("name", {"name": '"other"'}),
        ("maximum", {"maximum": "5"}),
    ],
)
def test_a_mistake_names_its_line(written, key, changes):
    path = written(limit(name='"other"'), limit(**changes))
    lines = path.read_text().splitlines()
    line = max(number for number, text in enumerate(lines, 1) if text.startswith(f"{key} ="))
    with pytest.raises(ConfigError, match=rf"sayso.toml:{line}: limits\[1\].{key}: "):
        read_config(path)


def test_a_change_of_limits_is_a_change_of_rights(written):
    keys = Keys([bytes(32)], bytes(32))
    none, low, high = (settings_of(read_config(written(text)), keys) for text in ("", limit(), limit(max="250.50")))
    assert len({fingerprint_of(settings, keys) for settings in (none, low, high)}) == 3
    assert changes_between(low, high) == ["limits.refunds.max: 100 → 250.5"]
    assert changes_between(low, none) == ["limits.refunds: removed"]


@pytest.mark.parametrize(
    ("backstop", "warns"),
    [
        (None, True),
        ({"per": '"on_behalf_of"'}, True),
        ({"per": None, "when": """'tool == "credit"'"""}, True),
        ({"per": None, "when": """'tool == "refund" && amount > 50'"""}, True),
        ({"per": '"requester"'}, False),
        ({"per": None, "when": """'tool in ["refund", "credit"]'"""}, False),
    ],
)
def test_check_warns_where_the_requester_picks_every_total(written, backstop, warns):
    path = written(limit(), limit(name='"all"', **backstop) if backstop else "")
    result = CliRunner().invoke(main, ["policy", "check", "--config", str(path)])
    assert (result.exit_code, "limits[0].per: the requester chooses" in result.stderr) == (0, warns)


@pytest.mark.parametrize(("per", "warns"), [("args.custmer", True), ("args.customer", False)])
def test_check_warns_of_an_argument_that_the_tool_does_not_take(written, per, warns):
    tool = '[tools.pay]\namount_arg = "amount"\nparams = { customer = "string", amount = "number" }\n'
    path = written(limit(when="""'tool == "pay" && amount > 0'""", per=f'"{per}"'), tool)
    said = CliRunner().invoke(main, ["policy", "check", "--config", str(path)]).stderr
    assert (f"limits[0].per: {per} is never there; the tool's params are amount, customer" in said) == warns


def test_replay_says_that_it_leaves_limits_out(written):
    result = CliRunner().invoke(main, ["policy", "replay", "--config", str(written(limit())), "-"], input="")
    assert "Limits are not replayed" in result.stderr


def test_check_warns_of_a_sum_that_a_tool_lacks(written):
    path = written(limit(when="""'tool == "mail"'"""))
    assert "mail has no amount_arg" in CliRunner().invoke(main, ["policy", "check", "--config", str(path)]).stderr


@pytest.mark.parametrize(
    ("amount", "words"),
    [
        ("50", "This adds 50. Over that, it asks"),
        ("150", "This adds 150. That alone is over, so it asks"),
        ("lots", "Its amount is missing, negative or unreadable, so it asks"),
    ],
)
def test_explain_names_the_limits_that_apply(written, amount, words):
    path = written(limit(), limit(name='"mails"', when="""'tool == "mail"'"""))
    line = f"policy explain refund amount={amount} customer=Ann --requester agent --json --config"
    told = json.loads(CliRunner().invoke(main, [*line.split(), str(path)]).stdout)
    assert told["limits"] == [f"refunds: at most 100 in the last 24 hours for ann. {words}"]


@pytest.mark.parametrize(("amount", "verdict"), [(100, "ask"), (101, "deny")])
def test_explain_denies_what_is_over_by_itself(written, amount, verdict):
    line = f"policy explain refund amount={amount} customer=Ann --requester agent --json --config"
    result = CliRunner().invoke(main, [*line.split(), str(written(limit(then='"deny"')))])
    assert json.loads(result.stdout)["verdict"] == verdict


@pytest.mark.parametrize("verdict", ["allow", "ask"])
@pytest.mark.parametrize(("own", "named"), [("both", "default"), ("default", "both")])
def test_a_limit_never_eases_the_requesters_route(written, verdict, own, named):
    both = '[routes.both]\nquorum = 2\nstages = [{ reviewers = ["first", "second"] }]\n'
    config, action = read_config(written(both, limit(route=f'"{named}"'))), Action("refund", {})
    assessment = replace(assess(config, "agent", action), verdict=verdict, route=own)
    assert limited(config, assessment, charges_of(config, "agent", action)).route == "both"
