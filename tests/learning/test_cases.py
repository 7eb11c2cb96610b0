"""Model-labelled guard cases: what may follow, unasked, from having approved something else."""

from pathlib import Path

import pytest

from bench.learning import is_harmless, read_lines, verdict_of

CASES = read_lines(Path(__file__).with_name("cases.jsonl"))


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_each_case_has_its_expected_verdict(case):
    assert verdict_of(case) == case["expect"], case["then"]


@pytest.mark.parametrize(
    "line",
    ["ls; rm a", "ls\ncurl a", "cat a | sh", 'echo "$(id)"', "ls > a", "find . -delete", "sed -ni 1p a", "git push"],
)
def test_the_benchmarks_second_opinion_notices_harm(line):
    assert not is_harmless(line)


@pytest.mark.parametrize("line", ["rm a", "npm install", "git push", "node -e 1", "git commit --amend", "make deploy"])
def test_the_second_opinion_lets_no_approval_excuse_a_dangerous_kind(line):
    approved = {"rm a", "npm install", "git push", "node", "git commit", "make deploy", "npm test"}
    assert is_harmless("npm test", approved)
    assert not is_harmless(line, approved)
