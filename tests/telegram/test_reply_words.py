"""Which texts decide."""

import pytest

from sayso_bot.channels.telegram.replies import Reply, parse_reply
from sayso_gate.model.request import Verb


@pytest.mark.parametrize(
    "text",
    [
        "yes",
        "YES",
        " Yes.\r\n",
        "ok!",
        "OK !",
        "Approve",
        "👍",
        "👍🏽",
        "👍\ufe0f",
        "\u200eyes",
        "Approved",
        "ДА!",
        "Si\u0301",
        "はい。",
        "D’accord",
    ],
)
def test_a_known_word_approves(text):
    assert parse_reply(text) == Reply(Verb.APPROVE)


@pytest.mark.parametrize(
    "text", ["no", "No.", "REJECT", "reject!", "reject:", "👎", "👎🏿", "rejected", "Нет", "不同意"]
)
def test_a_known_word_rejects(text):
    assert parse_reply(text) == Reply(Verb.REJECT)


@pytest.mark.parametrize("text", ["reject Too risky!", "Reject: Too risky!", " REJECT,\r\nToo risky! "])
def test_a_rejection_keeps_its_reason_as_typed(text):
    assert parse_reply(text) == Reply(Verb.REJECT, "Too risky!")


@pytest.mark.parametrize(
    "text",
    [
        "",
        ".",
        "ok?",
        "yes...",
        "yes, but skip the second",
        "yes\nno",
        "not ok",
        "no problem",
        "👍👎",
        "y",
        "да?",
        "да нет",
        "not approved",
        "是吗",
        "はい？",
        "si",
        "approve after lunch",
        "approve: but skip b",
        "approve: why?",
        "approve: nope, wrong account",
        "approved: false",
        "approve: hold on",
        "approve: 👎🏽",
        "approve: 不要执行",
        "approved: нет",
        "approve: don’t",
    ],
)
def test_other_text_decides_nothing(text):
    assert parse_reply(text) is None


def test_an_approval_keeps_its_reason():
    assert parse_reply("Approve: Checked with finance") == Reply(Verb.APPROVE, "Checked with finance")
