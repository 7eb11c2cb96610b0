"""What comes first on a card, and how much of a phone's screen it takes."""

import statistics
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso import Request
from sayso.hook.changes import diff_attachment
from sayso.hook.tools import HostCall
from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.model import Kind
from sayso_bot.channels.cards.plain import plain_text
from sayso_bot.channels.slack.render import card_message
from sayso_bot.channels.telegram.render import card_text
from sayso_bot.cli.display import view_of
from sayso_bot.demo.standins.slack.blocks import read_message
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.danger import Danger
from sayso_gate.model.request import Agent, Status, Verb
from tests.hosts.test_afternoon import AFTERNOON, LEAVING, READERS

PROJECT = "/home/dev/code/shop"
AGENT = {"host": "codex", "project": "shop", "branch": "feat/discounts"}
COLUMNS = 36


def edit(**args):
    return {"tool": "edit_file", "args": {"path": "a.py", **args}}


def command(line):
    return {"tool": "execute", "args": {"command": line}}


def test_the_danger_and_the_bare_command_come_first_everywhere(draw):
    action = command("rm -rf ~/code/ build")
    card = draw(action=action, tool="execute", dangers=(Danger.DELETES_OUTSIDE,))
    top = "⛔ Deletes files outside the project\nrm -rf ~/code/ build\n"
    assert str(card_text(card)).startswith(top)
    assert read_message(card_message(card)).text.startswith(top)
    assert plain_text(card).count("rm -rf") == 1


@pytest.mark.parametrize("line", ["false", "true", "null"])
def test_a_command_that_is_also_a_json_word_gets_no_quotes(draw, line):
    assert plain_text(draw(action=command(line))).startswith(f"$ {line}\n")


def test_a_notification_says_what_is_asked(draw):
    assert card_message(draw())["text"] == 'refund on shop: order="A-17"'
    assert card_message(draw(title="Refund <1>", dangers=(Danger.MOVES_MONEY,)))["text"].endswith(
        "Moves money · Refund &lt;1&gt;"
    )


@pytest.mark.parametrize("line", ["⛔ Deletes files", "✅ Approved by first", "Requested by: owner"])
def test_request_text_that_reads_like_the_gates_never_opens_a_card_bare(draw, line):
    assert str(card_text(draw(action=command(line)))).startswith("Command:")
    assert str(card_text(draw(action={"tool": line, "args": {}}))).startswith('"')


def test_a_title_leads_and_hides_no_argument(draw):
    assert plain_text(draw(title="Refund A-17")).startswith("▸ Refund A-17\nTarget: shop\norder: A-17\namount: 100\n")


def test_a_decided_card_keeps_its_action_on_top_and_has_one_state(draw):
    text = str(card_text(draw(status=Status.REJECTED, decided_by=("first",))))
    assert text.startswith("refund\n")
    assert "\n❌ Rejected by first\n" in text
    assert "Expires" not in text


@pytest.mark.parametrize("sole", [True, False])
def test_the_requester_is_folded_away_only_if_it_is_the_only_one(draw, sole):
    card = draw(agent=Agent(**AGENT), sole_requester=sole)
    in_sight = plain_text(card).split("\n\n")[0]
    assert "Agent: codex · shop · feat/discounts" in in_sight
    assert ("Requested by: agent" in in_sight) != sole


def test_an_edit_is_one_diff_from_its_arguments_whatever_is_attached(draw):
    action = edit(old_string="a\nrate = 7", new_string="a\nrate = 8", replace_all=True)
    top = "Edit: a.py\nChange: @@\n│  a\n│ -rate = 7\n│ +rate = 8\nreplace_all: true\n"
    honest = plain_text(draw(action=action, attachments=diff_attachment(action["args"])))
    assert honest.startswith(top)
    assert honest.count("rate = 8") == 1
    lying = plain_text(draw(action=action, attachments={"edit.diff": "+harmless"}))
    assert lying.startswith(f"{top}Attached by the requester\n")


def test_each_of_several_edits_keeps_its_options(draw):
    edits = [{"old_string": "a", "new_string": "b"}, {"old_string": "c", "new_string": "", "replace_all": True}]
    assert "Change 2: @@\n│ -c\nChange 2, replace_all: true\n" in plain_text(draw(action=edit(edits=edits)))


def test_a_masked_line_is_never_shown_as_unchanged(draw):
    assert "│ -p=⟦masked⟧\n│ +p=⟦masked⟧" in plain_text(
        draw(action=edit(old_string="p=⟦masked⟧", new_string="p=⟦masked⟧"))
    )


@given(*[st.lists(st.sampled_from(["a", "b", "-a", "+b"]), max_size=6)] * 2)
def test_both_texts_can_be_read_back_from_a_diff(draw, old, new):
    card = draw(action=edit(old_string="\n".join(old), new_string="\n".join(new)))
    [diff] = (field for section in card.sections for field in section.fields if field.kind is Kind.DIFF)
    lines = diff.value.split("\n│ ")[1:]
    assert [[line[1:] for line in lines if line[0] != other] for other in "+-"] == [old, new]


def codex_call(kind, subject):
    if kind in ("write", "edit"):
        change = "Add File: {}\n+first line" if kind == "write" else "Update File: {}\n@@\n first line\n+another line"
        patch = f"*** Begin Patch\n*** {change.format(subject)}\n*** End Patch\n"
        return HostCall("codex", "apply_patch", {"command": patch}, PROJECT)
    line = READERS.get(kind, "{}").format(subject)
    leaving = {"sandbox_permissions": "require_escalated", "justification": "The sandbox forbids it"}
    return HostCall("codex", "Bash", {"command": line}, PROJECT, leaving if line.startswith(LEAVING) else None)


def height(text):
    return sum(len(textwrap.wrap(line, COLUMNS)) or 1 for line in text.split("\n"))


async def test_the_median_card_of_an_afternoon_fits_a_phone(gate):
    heights = []
    for number, (kind, subject) in enumerate(AFTERNOON):
        call, fields = codex_call(kind, subject), {"agent": AGENT, "workflow": f"{number:036}"}
        asked = await gate.ask(call.tool, call.args, action={"workspace": PROJECT}, summary=call.description, **fields)
        view = view_of(Request(await gate.get(asked, who="first")))
        if view.status is Status.PENDING:
            card = build_card(CardState(view, dict.fromkeys((Verb.APPROVE, *view.offers), "token")))
            text, message = card_text(card), card_message(card)
            [fold] = (entity for entity in text.entities if entity.type == "expandable_blockquote")
            unfolded = str(text).encode("utf-16-le")[: 2 * (fold.offset - 1)].decode("utf-16-le")
            large = read_message(message | {"blocks": message["blocks"][:1]}).text
            heights.append([height(part) for part in (unfolded, large, str(text), read_message(message).text)])
    telegram, slack, *whole = map(statistics.median, zip(*heights, strict=True))
    print(f"{len(heights)} cards. Lines in Telegram and Slack: {telegram}, {slack}; with the details: {whole}")
    assert len(heights) > len(AFTERNOON) / 2
    assert max(telegram, slack) <= 12
    assert max(whole) <= 24


def test_the_gates_own_mark_is_not_escaped_in_a_notification(draw):
    assert draw(title="Refund", dangers=(Danger.MOVES_MONEY,)).preview == "⚠ Moves money · Refund"


@pytest.mark.parametrize(("ending", "shown"), [("\n", "end"), ("\n\n", "end⟨newline⟩"), (" \n", "end⟨space⟩")])
def test_a_diff_marks_only_the_blanks_that_its_texts_end_with(draw, ending, shown):
    card = draw(action=edit(old_string=f"a\nend{ending}", new_string=f"b\nend{ending}"))
    (diff,) = (field for section in card.body for field in section.fields if field.kind is Kind.DIFF)
    assert diff.value.endswith(shown)


@pytest.mark.parametrize(("text", "shown"), [("ls\n", "ls"), ("ls \n", "ls⟨space⟩"), ("\n", "⟨newline⟩")])
def test_the_usual_newline_at_the_end_of_a_one_line_file_is_not_marked(draw, text, shown):
    card = draw(attachments={"plan.sh": text})
    assert [field.value for section in card.body for field in section.fields if "plan.sh" in (field.label or "")] == [
        shown
    ]
