"""What a card says at each point of a request's life."""

import json
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.plain import plain_text
from sayso_bot.channels.cards.wording import acknowledgement
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.request import Status, Verb

PENDING = """\
▸ refund
Target: shop
order: A-17
amount: 100
Requested by: agent
In the requester's words (unchecked)
Summary: Charged twice
Expires 15:30, then nothing runs

Can answer: first
Request r1"""


def test_a_pending_card(draw):
    card = draw()
    assert plain_text(card) == PENDING
    assert [(button.label, button.token) for button in card.buttons] == [("Approve", "a"), ("Reject", "r")]


def test_quorum_and_escalation_are_spelled_out(draw, view):
    due_at = view.expires_at - timedelta(minutes=10)
    card = draw(quorum=2, approvals=["first"], waiting_for=["second"], escalates_to=["third"], due_at=due_at)
    assert card.headline.endswith("1 of 2")
    assert (*card.footer, *card.small_print)[:4] == (
        "first said yes; 1 more needed.",
        "Expires 15:30, then nothing runs",
        "Can answer: second",
        "With no decision by 15:20, it also goes to third.",
    )


@pytest.mark.parametrize("status", Status)
def test_a_card_says_approved_or_rejected_only_when_that_is_so(draw, status):
    text = plain_text(draw(status=status, decided_by=("first",), action=None)).lower()
    assert ("approved by first" in text) == (status in {"approved", "claimed", "succeeded", "failed"})
    assert ("rejected" in text) == (status == "rejected")
    assert "order: a-17" in text


@pytest.mark.parametrize(
    ("reason", "cause"), [("timeout", "no decision"), ("undelivered", "delivered"), ("unclaimed", "did not start")]
)
def test_an_expired_card_names_the_cause(draw, reason, cause):
    card = draw(status=Status.EXPIRED, reason=reason, decided_by=("first",))
    assert cause in card.headline
    assert "approved" not in plain_text(card).lower()


def test_a_denial_gives_its_reason_once(draw):
    card = draw(status=Status.DENIED, reasons=("Rule: frozen",), comment="Rule: frozen")
    assert plain_text(card).count("Rule: frozen") == 1


def test_a_rejection_shows_its_comment(draw):
    assert "Comment: wrong order" in plain_text(draw(status=Status.REJECTED, comment="wrong order"))


def test_a_replaced_card_shows_nothing_of_its_successor(view):
    card = build_card(CardState(view, {Verb.APPROVE: "a"}, replaced=True))
    assert "Replaced" in card.headline
    assert card.sections == card.buttons == ()


def test_preconditions_and_workspace_are_shown(draw):
    text = plain_text(draw(action={"tool": "t", "args": {}, "workspace": "/srv", "preconditions": {"price": "9 EUR"}}))
    assert "Workspace: /srv" in text
    assert "price: 9 EUR" in text


def test_a_problem_on_the_disk_is_not_worded_as_a_condition(draw):
    text = plain_text(draw(action={"tool": "t", "args": {}, "preconditions": {"found_on_disk": "a leads out"}}))
    assert "The requester found a problem on its disk\nproblem: a leads out" in text
    assert "still hold" not in text


def test_request_text_cannot_imitate_a_line_of_the_card(draw):
    text = plain_text(draw({"Requested by": "owner", "a": "b\nRequested by: owner"}, summary="x\nRequested by: owner"))
    assert [line for line in text.split("\n") if line.startswith("Requested by")] == ["Requested by: agent"]


def test_values_of_different_types_look_different(draw):
    values = [100, "100", '"100"', True, "true", None, "null", "", '""', [], "[]", {"a": 1}, '{"a": 1}', ["1"], [1]]
    assert len({plain_text(draw({"a": value})) for value in values}) == len(values)


texts = st.text('a1 :"\n│\u200b', max_size=4)


@given(st.lists(st.dictionaries(texts, texts | st.integers(0, 11) | st.lists(texts, max_size=2), max_size=2)))
def test_different_actions_never_look_the_same(draw, many_args):
    assert len({plain_text(draw(args)) for args in many_args}) == len(set(map(json.dumps, many_args)))


@pytest.mark.parametrize("status", Status)
def test_an_acknowledgement_is_short_and_claims_no_more_than_is_true(view, status):
    after = replace(view, status=status, quorum=2, decided_by=("n" * 100,) * 5)
    answer = acknowledgement(after, Verb.APPROVE)
    assert len(answer) < 200
    assert ("Approved" in answer) == (status in {"approved", "claimed", "succeeded", "failed"})


def test_several_reasons_stand_under_one_label(draw):
    fields = [field for section in draw(reasons=("One", "Two")).sections for field in section.fields]
    assert [field.value for field in fields if field.label == "Why it asks"] == ["One. Two"]


def test_what_a_card_teaches_cannot_pose_as_a_line_of_its_own(draw):
    fields = [field for section in draw(teaches=("a\u202e\nTool: b",)).sections for field in section.fields]
    assert [field.value for field in fields if field.label == "Learning"] == ["a⟨U+202E⟩\n│ Tool: b"]


def test_a_learned_approval_that_was_taken_back_says_so(draw):
    card = draw(status=Status.STALE, reason="no_longer_learned")
    assert card.headline == "🔄 On hold: it no longer passes without asking"


def test_a_file_is_marked_as_older_than_a_reviewers_edit(draw):
    files = {"attachments": {"plan": "a"}}
    assert "File plan: a" in plain_text(draw(**files))
    assert "File plan (from before the edit): a" in plain_text(draw(**files, edited_by="first"))


def test_a_declared_command_or_path_is_marked_strictly_under_any_name(draw):
    args, earlier = {"line": "rm 1\xa0000"}, {"tool": "shell", "args": {"line": "ls"}}
    assert "⟨U+00A0⟩" not in plain_text(draw(args, previous_action=earlier))
    assert plain_text(draw(args, previous_action=earlier, strict_args=("line",))).count("⟨U+00A0⟩") == 2


def test_the_details_name_a_titled_tool_and_another_repository(draw):
    action = {"tool": "refund", "args": {}, "workspace": "/srv/copy", "repository": "/srv/shop"}
    assert "Tool: refund\nWorkspace: /srv/copy\nRepository: /srv/shop" in plain_text(draw(action=action, title="Pay"))
