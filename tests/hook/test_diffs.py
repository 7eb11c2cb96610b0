"""A diff shows what changes, all of it, and little else."""

import random

from sayso.hook.changes import diff_attachment
from sayso.hook.line_diff import changed_runs


def applied(old, new):
    result = list(old)
    for run in reversed(changed_runs(old, new)):
        result[run.old_start : run.old_end] = new[run.new_start : run.new_end]
    return result


def test_two_changed_lines_in_two_thousand_are_shown_alone():
    for old in ([f"line {number}" for number in range(2000)], ["same"] * 2000):
        new = ["first", *old[1:-1], "last"]
        diff = diff_attachment({"path": "a", "old_string": "\n".join(old), "new_string": "\n".join(new)})["edit.diff"]
        assert sorted(line for line in diff.splitlines()[2:] if line[0] in "+-") == sorted(
            ["+first", "+last", f"-{old[0]}", f"-{old[-1]}"]
        )
        assert len(diff.splitlines()) <= 10


def test_the_runs_turn_the_old_text_into_the_new_even_past_the_limit_of_steps():
    chance = random.Random(1)
    for longest in [12] * 500 + [30_000]:
        old, new = (chance.choices("abcd", k=chance.randint(longest // 13, longest)) for _ in range(2))
        assert applied(old, new) == new


def test_the_edits_of_one_call_share_the_limit_of_steps():
    edit = {"old_string": "a\n" * 30 + "b\n" * 30, "new_string": "b\n" * 30 + "a\n" * 30}

    def removed_by_each(count):
        diff = diff_attachment({"path": "a", "edits": [edit] * count})["edit.diff"]
        return diff.count("\n-") / count

    assert (removed_by_each(2), removed_by_each(200)) == (30, 60)
