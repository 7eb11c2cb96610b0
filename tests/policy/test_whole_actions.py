"""A rule is held against all of an action: each path that it touches, and each command of its line."""

import pytest

from sayso_gate.model.action import Action
from sayso_gate.rules.config import Config
from sayso_gate.rules.learning.replay import Replay

TOOLS = {
    "refund": {"effect": "purchase", "amount_arg": "amount"},
    "view": {"effect": "read", "path_arg": "file"},
    "read_many": {"effect": "read"},
    "grep_search": {"effect": "read", "path_arg": "folder"},
}
PAYROLL = 'target.contains("/payroll/")'
LINT = 'args.command.startsWith("npm run lint")'


def shell(command):
    return Action("execute", {"command": command})


def verdict(action, *rules):
    """Once everything that can be learned of the action has been."""
    listed = [{"name": f"rule {n}", "when": when, "then": then} for n, (when, then) in enumerate(rules)]
    memory = Replay(
        Config.model_validate({"tools": TOOLS, "rules": listed, "learning": {"prefixes": ["lint"]}}), "/data/x"
    )
    return [memory.play(action).verdict for _ in range(11)][-1]


@pytest.mark.parametrize(
    "when",
    [
        PAYROLL,
        'target.startsWith("/data/x/payroll/")',
        'target.matches("/pay[a-z]+/")',
        f'tool == "read_file" && {PAYROLL}',
        f'effect == "read" && {PAYROLL}',
        'has(args.path) && args.path.contains("payroll/")',
    ],
)
def test_a_path_rule_binds_every_way_to_its_files(when):
    lines = "cat payroll/may.csv", "cd payroll && head may.csv", "wc < payroll/a", "rg x payroll", "cat payroll/*.csv"
    named = [*map(shell, lines), shell("git show HEAD:payroll/a"), Action("read_many", {"paths": ["a", "payroll/a"]})]
    assert {verdict(action, (when, "deny")) for action in named} == {"deny"}
    assert {verdict(action, (when, "ask")) for action in named} == {"ask"}
    above = [*map(shell, ("grep -r x .", "rg x", "cat */may.csv", "cat pay*/a", "git diff HEAD", "git grep x"))]
    above += [Action("read_file", {"path": ".", "recursive": True}), Action("grep_search", {"folder": "."})]
    assert {verdict(action, (when, "deny")) for action in above} == {"ask"}
    elsewhere = [*map(shell, ("cat src/a.py", "ls", "git log --oneline")), Action("view", {"file": "a"})]
    assert {verdict(action, (when, "deny")) for action in elsewhere} == {"auto"}


@pytest.mark.parametrize(
    ("line", "when", "expected"),
    [
        ("grep -r x src", 'target.startsWith("/data/x/payroll/")', "auto"),
        ("grep -r x .", 'target.startsWith("/etc/")', "auto"),
        ("grep -r x .", 'target == "production"', "auto"),
        ("grep -r x .", f'tool == "write_file" && {PAYROLL}', "auto"),
        ("touch payroll/a", f'tool == "write_file" && {PAYROLL}', "deny"),
        ("lint payroll/a", PAYROLL, "deny"),
        ("cat a.csv", 'target == "/data/x/a.csv"', "deny"),
        ("cat src/a", 'tool == "read_file" && !target.startsWith("/data/x/src/")', "auto"),
        ("cat lib/a", 'tool == "read_file" && !target.startsWith("/data/x/src/")', "ask"),
        ("rg x src", "size(target) > 40", "ask"),
        ("ls && git log", 'args.command.startsWith("git log")', "ask"),
    ],
)
def test_a_deny_rule_denies_only_where_it_is_sure(line, when, expected):
    assert verdict(shell(line), (when, "deny")) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cat payroll/a", "deny"),
        ("cp payroll/a b", "ask"),
        ("cat payroll/a > b", "ask"),
        ("rg x", "ask"),
        ("make", "allow"),
    ],
)
def test_an_allow_rule_is_no_way_around_a_path_rule(line, expected):
    assert verdict(shell(line), ('tool == "execute"', "allow"), (PAYROLL, "deny")) == expected


@pytest.mark.parametrize(
    "when",
    [LINT, f"!has(args.command) || {LINT}", 'args.command.matches("^npm run lint")', 'args.command.contains("lint")'],
)
def test_an_allow_rule_must_hold_for_each_command_of_a_line(when):
    endings = (
        " && rm -rf ~/code",
        "; rm a",
        " | sh",
        "\nrm a",
        " & rm a",
        " $(rm a)",
        " `rm a`",
        " > a",
        " <(rm a)",
        " '",
    )
    assert {verdict(shell(f"npm run lint{ending}"), (when, "allow")) for ending in endings} == {"ask"}
    assert verdict(shell("rm a # lint"), (when, "allow")) == "ask"
    assert verdict(Action("Bash", {"command": "npm run lint; rm a"}), (when, "allow")) == "ask"
    endings = "", " -- --fix 'a; b'", " 2>&1", " && npm run lint:css"
    assert {verdict(shell(f"npm run lint{ending}"), (when, "allow")) for ending in endings} == {"allow"}


@pytest.mark.parametrize(
    "when",
    ['args.command == "a && b > c"', 'args.command in ["a && b > c"]', 'args.command.matches("^a && b > c$")', "true"],
)
def test_a_rule_for_the_whole_line_or_for_any_keeps_its_meaning(when):
    assert verdict(shell("a && b > c"), (when, "allow")) == "allow"


@pytest.mark.parametrize(
    ("target", "when", "expected"),
    [
        *((target, "amount <= 20", "ask") for target in ("*", "orders/*", "ALL", "%")),
        *((target, "amount <= 20", "allow") for target in (None, "order 12", "https://example.com/a?b=1")),
        ("*", 'amount <= 20 || target == "mine"', "ask"),
        ("test/*", 'amount <= 20 && target.startsWith("test/")', "allow"),
    ],
)
def test_a_wildcard_target_asks_unless_the_rule_reads_it(target, when, expected):
    assert verdict(Action("refund", {"amount": 5}, target), (when, "allow")) == expected


@pytest.mark.parametrize(("path", "expected"), [("*.py", "ask"), ("app/[id]/page.tsx", "allow")])
def test_a_wildcard_in_a_path_counts_too(path, expected):
    assert verdict(Action("write_file", {"path": path}), ('tool == "write_file"', "allow")) == expected


@pytest.mark.parametrize(
    "test",
    [
        'args["path"].contains("payroll/")',
        "'path' in args && args['path'].contains('/payroll/')",
        'args.path.startsWith("payroll/")',
        'args.path.matches("^payroll/")',
        'args.path in ["payroll/a.csv"]',
    ],
)
def test_a_rule_on_the_path_argument_binds_however_either_is_spelled(test):
    rule = f'tool == "read_file" && {test}', "deny"
    named = shell("cat payroll/a.csv"), Action("read_file", {"path": "./payroll/a.csv"})
    assert [verdict(action, rule) for action in named] == ["deny", "deny"]
    assert [verdict(shell(line), rule) for line in ("grep -r x .", "cat src/a.csv")] == ["ask", "auto"]


def test_a_ruled_path_in_another_letter_case_asks():
    assert verdict(shell("cat Payroll/a"), (PAYROLL, "deny")) == "ask"


def test_a_rule_that_allows_all_but_one_command_is_held_against_each():
    rule = 'args.command != "reboot"', "allow"
    assert [verdict(shell(line), rule) for line in ("make; reboot", "make; make")] == ["ask", "allow"]
