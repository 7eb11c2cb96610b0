"""Text that Telegram's apps rewrite as it is typed."""

import pytest
from telegram import Message

from sayso_bot.channels.telegram.replies import parse_reply
from sayso_bot.channels.telegram.typed import restored, suspected_rewrite
from sayso_bot.demo.standins.telegram.keyboard import as_sent
from tests.support.chats import requester_tables, reviewer_tables, stage


def sent(typed, **how):
    return Message.de_json({"message_id": 1, "date": 1, "chat": {"id": 1, "type": "private"}} | as_sent(typed, **how))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("edit command=git push --dry-run", "typed --"),
        ("edit command=`git checkout -- a.py`", "typed --"),
        ("edit command=echo a >> log", "typed >>"),
        ("edit command=echo “a b” c", 'typed "'),
        ("edit path=😀/__init__.py", "any __"),
        ("edit glob=**/a/**", "any **"),
        ("edit command=a || b || c", "any ||"),
        ("edit command=`env A=1 make`", 'name="`value`"'),
        ("edit name=date command=echo `date`", "any `"),
    ],
)
def test_an_edit_that_the_app_may_have_altered_names_the_cause(typed, cause):
    message = sent(typed)
    assert cause in suspected_rewrite(message, parse_reply(message.text).edits)


@pytest.mark.parametrize(
    ("pasted", "edits"),
    [
        ("edit command=git push --dry-run", {"command": "git push --dry-run"}),
        ("edit note=😀 path=`a/__init__.py`", {"note": "😀", "path": "a/__init__.py"}),
        ('edit command="`env A=1 make`"', {"command": "env A=1 make"}),
        ("edit ```a=__x__ b=2```", {"a": "__x__", "b": "2"}),
        ("edit note=“don\u2019t wait”", {"note": "don\u2019t wait"}),
    ],
)
def test_a_value_that_is_pasted_or_set_as_code_is_taken_whole(pasted, edits):
    message = sent(pasted, pasted=True)
    assert parse_reply(message.text).edits == edits
    assert suspected_rewrite(message, edits) is None


@pytest.mark.parametrize("typed", ["😀 use --dry-run on __init__.py", "`a`**b** ~~c~~", "wait — not yet"])
def test_feedback_is_restored(typed):
    assert restored(sent(typed)) == typed


async def test_an_altered_edit_changes_nothing_and_feedback_arrives_as_typed(telegram, open_gate):
    config = requester_tables(agent=[stage("first")]) + reviewer_tables(telegram)
    gate = await open_gate(config + '[tools.deploy]\neditable = { service = "true" }\n', chats=[telegram])
    request = await gate.ask(args={"service": "api"})
    card = await telegram.card(request["id"])
    assert "typed --" in await telegram.answer_to(await telegram.reply(card, "1001", "edit service=api --all"))
    assert (await gate.get(request))["revision"] == request["revision"]

    await telegram.answer_to(await telegram.reply(card, "1001", "~~yes~~"))
    assert (await gate.get(request))["status"] == "pending"

    await telegram.reply(card, "1001", "replan try --dry-run on __init__.py")
    assert (await gate.get(request))["comment"] == "try --dry-run on __init__.py"
