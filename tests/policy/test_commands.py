"""`sayso policy check` and `sayso policy explain`."""

import json

import pytest
from click.testing import CliRunner

from sayso_bot.cli import main
from tests.support.harness import PEOPLE


@pytest.fixture
def sayso_policy(policy_file):
    return lambda *words: CliRunner().invoke(main, ["policy", *words, "--config", str(policy_file)])


def rule(when, then="deny", more=""):
    return f"[[rules]]\nname = 'new'\nwhen = '{when}'\nthen = '{then}'\n{more}"


def append(path, text):
    """Returns the number of the first new line."""
    before = path.read_text()
    path.write_text(before + text)
    return before.count("\n") + 1


def test_a_sound_policy_has_no_warning(sayso_policy):
    result = sayso_policy("check")
    assert (result.exit_code, result.stderr) == (0, "")


def test_each_mistake_has_its_line_and_key(sayso_policy, policy_file):
    line = append(policy_file, rule("ammount > 5", "maybe") + "[tools.mail]\n\neditable = { to = 'new +' }\n")
    result = sayso_policy("check")
    assert result.exit_code == 1
    for offset, key in ((2, "rules[10].when"), (3, "rules[10].then"), (6, "tools.mail.editable.to")):
        assert f"{policy_file}:{line + offset}: {key}: " in result.stderr


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (rule("amount > 5000"), "will deny for them too"),
        (rule('requester == "other" && args.force', "ask"), "will ask for them too"),
        (rule('tool == "execute" && args.command.matches("rm (")'), '"rm (" is not a regular expression'),
        (rule('tool in ["refund", "Refund"]'), 'no tool is declared as "Refund"'),
        (rule('effect == "deletion"'), 'no effect is declared as "deletion"'),
        (rule('tool == "grant" && amount > 5'), "grant has no amount_arg"),
        (rule('tool != "refund"', "allow"), "allows even tools that are not declared"),
    ],
)
def test_a_surprising_rule_is_a_warning(sayso_policy, policy_file, text, warning):
    line = append(policy_file, text)
    result = sayso_policy("check")
    assert result.exit_code == 0
    [said] = result.stderr.splitlines()
    assert f":{line + 2}: rules[10].when: " in said
    assert warning in said


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["refund", "amount=5", "order=A1"], ["allow", None, "small refunds"]),
        (["refund", "amount=1,200"], ["ask", "pair", "large refunds"]),
        (['{"tool": "refund", "args": {"amount": 5, "order": "X1"}}'], ["deny", None, "frozen orders"]),
        (["read_file", "path=a.py", "--workspace", "/srv/app"], ["allow", None, None]),
        (["grant", "role=guest"], ["deny", None, "grants"]),
        (["grant", "role=guest", "--on-behalf-of", "first"], ["ask", "peer", "grants"]),
    ],
)
def test_explain_names_the_verdict_the_route_and_the_rule(sayso_policy, words, expected):
    answer = json.loads(sayso_policy("explain", *words, "--requester", "agent", "--json").stdout)
    assert [answer["verdict"], answer["route"], answer["rule"]] == expected
    plain = sayso_policy("explain", *words, "--requester", "agent").stdout
    assert all(word in plain for word in (*filter(None, expected), *answer["reasons"]))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["refund"], "--requester: agent, other, careful"),
        (["refund", "--requester", "nobody"], "--requester: agent"),
        (["refund", "amount"], "NAME=VALUE"),
        (['{"tool": "refund"}'], "args"),
        (['{"tool": '], "JSON"),
    ],
)
def test_explain_names_the_cause_of_bad_input(sayso_policy, words, cause):
    result = sayso_policy("explain", *words)
    assert result.exit_code != 0
    assert cause in result.stderr


def test_explain_shows_the_route_of_a_ruled_folder_beneath_a_search(sayso_policy, policy_file):
    policy_file.write_text(
        PEOPLE
        + '[routes.strict]\nquorum = 2\nstages = [{ reviewers = ["first", "second"] }]\n'
        + rule('tool == "read_file" && target.startsWith("/work/hr/")', "ask", "route = 'strict'\n")
    )
    search = ["execute", "command=grep -r pay .", "cwd=/work", "--workspace", "/work", "--requester", "agent"]
    explained = json.loads(sayso_policy("explain", *search, "--json").stdout)
    assert (explained["route"], explained["quorum"], explained["rule"]) == ("strict", 2, "new")


WITH_SECRETS = """
database = "env:ABSENT_DATABASE"
secret_keys = ["file:absent.key"]
[telegram]
token = "env:ABSENT_TOKEN"
[requesters.agent]
key = "env:ABSENT_KEY"
callback_secret = "env:ABSENT_CALLBACK"
"""


@pytest.mark.parametrize("words", [["check"], ["explain", "ping"], ["replay", "-", "--workspace", "/data/x"]])
def test_secrets_that_cannot_be_read_are_named_and_fail_nothing(sayso_policy, policy_file, words):
    policy_file.write_text(WITH_SECRETS)
    result = sayso_policy(*words)
    assert result.exit_code == 0, result.stderr
    assert all(name in result.stderr for name in WITH_SECRETS.split('"')[1::2])


def test_mistakes_in_secrets_are_still_found_without_them(sayso_policy, policy_file, monkeypatch):
    policy_file.write_text(WITH_SECRETS + '[requesters.twin]\nkey = "env:ABSENT_KEY"\n')
    assert "the same key is used at requesters.agent.key" in sayso_policy("check").stderr
    monkeypatch.setenv("ABSENT_TOKEN", "not a token")
    assert "copy the token alone" in sayso_policy("check").stderr
