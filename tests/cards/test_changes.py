"""What a later revision's card says about the one before."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso import Request
from sayso_bot.channels.cards.changes import changed_lines
from sayso_bot.channels.cards.fit import fit
from sayso_bot.channels.cards.model import Part
from sayso_bot.channels.cards.plain import plain_text
from sayso_bot.channels.telegram.render import fits
from sayso_bot.cli.display import in_full, view_of
from sayso_gate.model.request import Status


def changed_part(card):
    return next(section for section in card.sections if section.part is Part.CHANGES)


def changes(card):
    return [f"{field.label}: {field.value}" for field in changed_part(card).fields]


def test_changes_are_shown_with_their_author(draw):
    before = {"tool": "t", "target": "a", "args": {"n": 1, "same": 2, "gone": 3}, "preconditions": {"price": "9 EUR"}}
    after = {"tool": "t", "target": "b", "args": {"n": True, "same": 2}, "preconditions": {"price": "12 EUR"}}
    card = draw(action=after, previous_action=before, edited_by="first")
    assert "edited by first" in changed_part(card).heading
    assert changes(card) == [
        "Target: a → b",
        "n: 1 → true",
        "gone: 3 → ⟨not there⟩",
        "Precondition price: 9 EUR → 12 EUR",
    ]


def test_a_value_cannot_imitate_the_arrow(draw):
    card = draw({"to": "b → c"}, previous_action={"tool": "shell", "args": {"to": "a"}})
    assert changes(card) == ["to was: a", "to is now: b → c"]


def test_an_unchanged_action_says_why_it_is_asked_again(draw, view):
    card = draw(previous_action=view.action, reason="policy_changed")
    assert changes(card) == ["Action: the same as before", "The earlier approval is void: the policy changed"]


def test_a_changed_file_gets_a_diff_and_is_still_shown_whole(draw, view):
    plan = "".join(f"create bucket {number}\n" for number in range(50_000))
    changed = plan.replace("create bucket 7\n", "destroy bucket 7\n")
    card = draw(previous_action=view.action, previous_attachments={"plan": plan}, attachments={"plan": changed})
    fitted = fit(card, fits)
    assert changes(fitted.card) == ["File plan: @ line 8\n│ -create bucket 7\n│ +destroy bucket 7"]
    assert fitted.attachment.content.count(b" bucket ") == 50_002


lines = st.lists(st.sampled_from(["a", "b", "c", "", "-a", "@ line 1"]), min_size=1)


@given(lines, lines)
def test_a_diff_turns_the_old_text_into_the_new(old, new):
    text, at = list(old), 0
    for line in changed_lines("\n".join(old), "\n".join(new)):
        if line[0] == "@":
            at = int(line.split()[-1]) - 1
        elif line[0] == "-":
            assert text.pop(at) == line[1:]
        else:
            text.insert(at, line[1:])
            at += 1
    assert text == new


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"release": ("payments",)}, "Credentials to release: payments"),
        ({"status": Status.STALE, "reason": "approvers_changed"}, "On hold: a reviewer's rights changed"),
        ({"status": Status.REPLAN, "comment": "smaller"}, "Feedback: smaller"),
        ({"status": Status.REJECTED, "reason": "repeated"}, "nobody was asked again"),
        ({"status": Status.DENIED, "decided_by": ("policy",), "reasons": ("Too large",)}, "Why: Too large"),
    ],
)
def test_a_card_explains_itself(draw, fields, words):
    assert words in plain_text(draw(**fields))


async def test_a_change_inside_a_mask_is_reported_but_not_revealed(gate):
    request = await gate.ask(args={"password": "hunter2abc", "token": "unchanged9", "run": "a TOKEN=abc123"})
    action = {"tool": "deploy", "args": {"password": "hunter3abc", "token": "unchanged9", "run": "b TOKEN=abc124"}}
    (await gate.post(request, "revise", {"revision": 1, "action": action})).expect(200)

    text = in_full(view_of(Request(await gate.get(request, who="first"))))
    assert "password: ⟨changed inside a mask⟩" in text
    assert "run, masked part: ⟨may have changed too⟩" in text
    assert "token: ⟨" not in text
    assert "hunter" not in text
