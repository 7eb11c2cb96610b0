"""Amounts as numbers and as decimal text, in rules and edits, and the `params` that say which arguments hold them."""

import operator
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso_bot.server.settings import read_config
from sayso_gate.model.action import Action
from sayso_gate.model.errors import Invalid
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.edits import apply_edit, read_typed
from sayso_gate.rules.numbers import numbers_for
from sayso_gate.rules.params import require_fit
from sayso_gate.rules.policy.assess import assess
from sayso_gate.rules.policy.limits import charges_of
from tests.support.harness import PEOPLE

NO_AMOUNTS = ["1,200", "12 EUR", "1e1", "NaN", "", "007", "١٢", "1_0", "1." + "0" * 41]
PARAMS = {"order": "string", "amount": "number", "items": "integer?", "notify": "boolean?"}


@pytest.fixture
def configured(tmp_path):
    def configured(tables):
        (tmp_path / "sayso.toml").write_text(f"{PEOPLE}\n{tables}")
        return read_config(tmp_path / "sayso.toml")

    return configured


@pytest.mark.parametrize(
    ("when", "then", "matching", "others"),
    [
        ("amount <= 50", "allow", ["12.50", "50.00", " 50 ", "49." + "9" * 30], ["50.000000000000001", *NO_AMOUNTS]),
        ("args.amount <= 49.99 && args.fee < 1", "allow", ["49.99", 49.99], ["49.990000000000000001", *NO_AMOUNTS]),
        ("!has(args.amount) || args.amount != 5", "allow", ["6"], ["5.0", *NO_AMOUNTS]),
        ("double(args['amount']) > 50.0", "deny", ["50.000000000000001", *NO_AMOUNTS], ["50", "0.10"]),
        ("has(args.amount) && args.amount == 1200", "deny", ["1200.00", *NO_AMOUNTS], ["12"]),
        ("args.amount == '100' || 'all' == args.amount", "deny", ["100", "all"], ["12"]),
        ("args.amount in ['5', '10']", "allow", ["5"], ["6", *NO_AMOUNTS]),
        ("args.fee > 1", "deny", [], NO_AMOUNTS),
    ],
)
def test_rules_read_decimal_text_exactly_and_other_text_against_the_action(configured, when, then, matching, others):
    config = configured(
        '[tools.pay]\namount_arg = "amount"\nparams = { amount = "number", fee = " Number? " }\n'
        f'[[rules]]\nname = "it"\nwhen = "{when}"\nthen = "{then}"'
    )
    actions = (Action(tool="pay", args={"amount": amount, "fee": "0.30"}) for amount in (*matching, *others))
    verdicts = [assess(config, "agent", action).verdict for action in actions]
    assert verdicts == [then] * len(matching) + ["ask"] * len(others)


@given(st.integers(-(10**12), 10**12), st.integers(-9, 9), st.integers(0, 25))
def test_a_comparison_that_holds_on_every_reading_holds_for_the_amount(cents, step, places):
    limit = Decimal(cents).scaleb(-2)
    amount = limit + Decimal(step).scaleb(-places)
    for compare in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq):
        assert compare(amount, limit) or not all(compare(number, float(limit)) for number in numbers_for(amount))


def typed_over(asked, typed, **table):
    tool = Tool.model_validate({"editable": {"amount": "new > 0 && new <= old"}} | table)
    args = {"amount": asked}
    return apply_edit(tool, args, {}, read_typed({"amount": typed}, args), args)["amount"]


@pytest.mark.parametrize("table", [{"amount_arg": "amount"}, {"params": {"amount": "number"}}, {}])
@pytest.mark.parametrize(
    ("asked", "typed", "edited"),
    [(50, "49.99", 49.99), (50, "40.00", 40), (49.5, "40", 40.0), ("50", "49.90", "49.90"), ("100.00", " 9 ", "9")],
)
def test_an_edited_amount_keeps_its_form(table, asked, typed, edited):
    assert repr(typed_over(asked, typed, **table)) == repr(edited)


@pytest.mark.parametrize(
    ("asked", "typed", "table", "cause"),
    [
        *((asked, odd, {"amount_arg": "amount"}, "must be a number") for asked in (50, "50") for odd in NO_AMOUNTS[:4]),
        ("50", "50.000000000000001", {"amount_arg": "amount"}, "At most 50."),
        (60, "50.000000000000001", {"amount_arg": "amount"}, "more digits"),
        ("1,200", "1", {"amount_arg": "amount"}, "outside what policy allows"),
        (50, "49.99", {"amount_arg": "amount", "params": {"amount": "integer"}}, "whole number"),
        (50, "49.99", {"amount_arg": "total"}, "whole number"),
        ("40.00", "100", {}, "At most 40."),
    ],
)
def test_an_edit_that_is_no_amount_or_is_past_its_bound_is_refused(asked, typed, table, cause):
    with pytest.raises(Invalid, match=cause):
        typed_over(asked, typed, **table)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"order": 1}, "order must be text"),
        ({"order": None}, "order must be text"),
        *(({"amount": odd}, "amount must be a number") for odd in (True, "12 EUR")),
        *(({"items": odd}, "items must be a whole number") for odd in (True, 1.5, "1")),
        ({"notify": 1}, "notify must be true or false"),
        ({"to": "x"}, "to is unknown"),
    ],
)
def test_arguments_must_fit_the_params(change, cause):
    fitting = {"order": "A1", "amount": "12.50", "items": None}
    require_fit(PARAMS, fitting)
    with pytest.raises(Invalid, match=cause):
        require_fit(PARAMS, fitting | change)


@pytest.mark.parametrize(
    ("table", "cause"),
    [('params = { a = "money" }', "the types are"), ('params = {}\namount_arg = "a"', "amount_arg names a")],
)
def test_a_mistake_in_params_is_named(configured, table, cause):
    with pytest.raises(Exception, match=cause):
        configured(f"[tools.pay]\n{table}")


@pytest.mark.parametrize(("table", "verdict"), [("", "allow"), ('[tools.pay]\nparams = { amount = "string" }', "ask")])
def test_an_argument_named_amount_is_one_unless_declared_otherwise(configured, table, verdict):
    config = configured(f'{table}\n[[rules]]\nname = "small"\nwhen = "args.amount <= 50"\nthen = "allow"')
    verdicts = [assess(config, "agent", Action("pay", {"amount": text})).verdict for text in ("12.50", "51", "1e1")]
    assert verdicts == [verdict, "ask", "ask"]


@pytest.mark.parametrize(
    ("table", "amount"),
    [
        ('params = { amount = "number", fee = "number" }', 5),
        ('params = { amount = " Integer", fee = "number" }', 5),
        ('params = { amount = "number", fee = "number" }\namount_arg = "fee"', 70),
        ('params = { amount = "number?", fee = "number" }', None),
        ("", None),
    ],
)
def test_the_bare_amount_is_one_that_the_operator_has_declared(configured, table, amount):
    rule = '[[rules]]\nname = "small"\nwhen = "amount <= 50"\nthen = "allow"'
    limit = '[[limits]]\nname = "all"\nwhen = "true"\nsum = "amount"\nmax = 99\nwindow = "1d"\nthen = "ask"'
    config, action = configured(f"[tools.pay]\n{table}\n{rule}\n{limit}"), Action("pay", {"amount": 5, "fee": 70})
    assert assess(config, "agent", action).verdict == ("allow" if amount == 5 else "ask")
    assert [charge.amount for charge in charges_of(config, "agent", action, None, None)] == [amount]
