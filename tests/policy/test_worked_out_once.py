"""What an action keeps of its judgement never stands in for another requester, policy or action."""

import pickle

import pytest
from msgspec.structs import replace

from sayso_bot.server.settings import read_config
from sayso_gate.model.action import Action
from sayso_gate.model.request import Contents, Risk, Texts
from sayso_gate.rules.config.conditions import RULE_VARIABLES, Condition
from sayso_gate.rules.masking.contents import hides_anything, mask_contents
from sayso_gate.rules.masking.masker import MASK, Masker
from sayso_gate.rules.policy.assess import assess


def test_an_assessment_is_kept_only_for_the_same_question(policy_file):
    config, action, requester = read_config(policy_file), Action("refund", {"amount": 5}), "agent"
    first = assess(config, requester, action)
    assert first.verdict == "allow"
    assert assess(config, requester, action) is first

    assert assess(config, requester, replace(action, args={"amount": 50})).verdict == "ask"
    assert pickle.dumps(action) == pickle.dumps(replace(action))
    assert assess(config, "careful", action).route == "pair"
    assert assess(config, requester, action, risk=Risk(sensitivity="high")).tool.sensitivity == "high"
    assert assess(config, requester, action) == first
    policy_file.write_text(policy_file.read_text().replace("amount <= 10", "amount <= 1"))
    assert assess(read_config(policy_file), requester, action).verdict == "ask"


def test_a_new_secret_is_masked_in_contents_that_were_shown_before():
    contents = Contents(action=Action("note", {}), texts=Texts(summary="say marmalade"))
    assert not hides_anything(contents, Masker([]))
    assert hides_anything(contents, Masker(["marmalade"]))
    assert mask_contents(contents, Masker(["marmalade"])).texts.summary == f"say {MASK}"


@pytest.mark.parametrize(
    "source",
    [
        'tool == "refund" && amount > 20',
        '!(amount <= 20 || tool != "refund")',
        'tool == "refund" && has(args.large)',
        'tool == "refund" ? "large" in args : false',
        '[amount, 0].exists(each, each > 20) && tool == "refund"',
    ],
)
def test_the_tool_settles_a_condition_only_where_nothing_else_matters(source):
    condition = Condition(source, RULE_VARIABLES)
    small, large = {"amount": 5, "args": {}}, {"amount": 50, "args": {"large": 1}}
    answers = [condition.holds({"tool": "refund"} | facts) for facts in (small, large, {}, small)]
    assert answers == [False, True, None, False]
    assert condition.holds({"tool": "other"} | large) is False
