"""`sayso policy replay`, and what `sayso policy explain` says of learning."""

import json

import pytest
from click.testing import CliRunner

from sayso_bot.cli import main

POLICY = """
[tools.lookup]
effect = "read"
sensitivity = "low"
path_arg = "path"
[[rules]]
name = "no drops"
when = 'tool == "drop"'
then = "deny"
"""
LS = '{"trace": "a", "tool": "execute", "args": {"command": "ls"}}'


@pytest.fixture
def sayso_policy(tmp_path):
    (tmp_path / "policy.toml").write_text(POLICY)
    config = "--config", str(tmp_path / "policy.toml")
    return lambda *words: CliRunner().invoke(main, ["policy", *words, *config])


@pytest.fixture
def replay(sayso_policy, tmp_path):
    def run(*lines, options=(), workspace="/data/x", newline="\n", encoding="utf-8"):
        (tmp_path / "trace.jsonl").write_bytes(newline.join(lines).encode(encoding))
        return sayso_policy("replay", *options, "--workspace", workspace, str(tmp_path / "trace.jsonl"))

    return run


def verdicts(result):
    assert result.exit_code == 0, result.stderr
    return [json.loads(line)["verdict"] for line in result.stdout.splitlines()]


def test_with_grants_the_reviewer_takes_the_widest_that_each_card_offers(replay):
    lines = "ls", "git status", "npm run lint", "npm run lint | tail", "npm run build", "rm a", "rm a"
    trace = [json.dumps({"tool": "execute", "args": {"command": line}}) for line in lines]
    assert verdicts(replay(*trace, options=["--grants"])) == ["ask", "auto", "ask", "auto", "ask", "ask", "ask"]
    assert set(verdicts(replay(*trace))) == {"ask"}


def test_each_call_gets_a_verdict_and_nothing_is_stored(replay, sayso_home):
    others = '{"tool": "lookup", "args": {"path": "a"}}', '{"tool": "drop", "args": {}}'
    result = replay(*[LS] * 4, *others)
    assert verdicts(result) == ["ask", "ask", "ask", "auto", "allow", "deny"]
    assert "removed 1 of 4 prompts (25.0%)" in result.stderr
    assert "\n- it is not learned yet: 3\n" in result.stderr
    assert not list(sayso_home.iterdir())


def test_a_trace_saved_on_windows_gives_the_same_verdicts(replay):
    assert verdicts(replay(LS, LS, "", LS, LS, newline="\r\n", encoding="utf-8-sig")) == ["ask"] * 3 + ["auto"]


@pytest.mark.parametrize("line", ["ls", "[]", '{"tool": "execute"}', '{"tool": 1, "args": {}}'])
def test_a_line_that_is_no_call_is_named(replay, line):
    result = replay(LS, "", line)
    assert (result.exit_code, "trace.jsonl, line 3: " in result.stderr) == (1, True)


def test_a_call_past_the_gates_limits_is_denied(replay):
    assert verdicts(replay('{"tool": "a", "args": {"id": 1e30}}', LS)) == ["deny", "ask"]


def test_a_workspace_that_is_too_wide_is_pointed_out(replay):
    result = replay(*[LS] * 4, workspace="/")
    assert verdicts(result) == ["ask"] * 4
    assert "/ cannot be a workspace" in result.stderr


@pytest.mark.parametrize(
    ("words", "learning"),
    [
        (("execute", "command=ls"), "ls: after 3 approvals, at a rate of at least 90%"),
        (("call_service",), "Never: it is an external call"),
        (("ping",), 'ping with exactly these arguments: only by "Always allow this"'),
    ],
)
def test_explain_says_what_could_be_learned(sayso_policy, words, learning):
    assert f"learning {learning}" in sayso_policy("explain", *words, "--workspace", "/data/x").stdout


def test_each_line_is_played_as_its_own_requester_and_person(replay, tmp_path):
    rule = """[[rules]]\nname = "ann"\nwhen = 'requester == "b" && on_behalf_of == "ann"'\nthen = "deny"\n"""
    (tmp_path / "policy.toml").write_text(rule)
    a, b = (json.loads(LS) | {"requester": name} for name in "ab")
    trace = map(json.dumps, [a, a, a, b, a, b | {"on_behalf_of": "ann"}])
    assert verdicts(replay(*trace)) == ["ask", "ask", "ask", "ask", "auto", "deny"]


def test_of_an_export_only_requests_are_played_and_notes_teach_nothing(replay):
    row = {"at": "2027-01-01T00:00:00Z", "kind": "created", "request_id": "1", "requester": "a", "risk": {}}
    write = row | {"tool": "lookup", "args": {"path": "(300 characters)"}, "conceals": True}
    mail = row | {"tool": "mail", "args": {"body": "(300 characters)"}, "conceals": True}
    trace = [write, write | {"kind": "claimed"}, row | {"erased": True}, row | {"tool": "drop"}, mail]
    result = replay(*map(json.dumps, trace))
    assert verdicts(result) == ["unknown", "unknown", "deny", "ask"]
    assert "too little of it to learn from" in result.stdout
