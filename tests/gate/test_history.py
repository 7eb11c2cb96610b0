"""History keeps what an auditor needs, and no secret, content or hash."""

import msgspec
import pytest

from sayso_gate.model.action import Action
from sayso_gate.model.mask import MASK
from sayso_gate.model.request import Brief, Contents, Texts
from sayso_gate.rules.masking.contents import mask_contents
from sayso_gate.rules.masking.history import brief_of
from sayso_gate.rules.masking.masker import Masker

masker = Masker([], {"call": ["pin"]})


def brief(args, *, texts=None, high_sensitivity=False, **parts):
    contents = Contents(action=msgspec.convert({"tool": "call", "args": args, **parts}, Action), texts=texts or Texts())
    return brief_of(contents, mask_contents(contents, masker), high_sensitivity=high_sensitivity)


def stored(kept):
    return msgspec.json.encode(kept).decode()


def test_an_ordinary_action_is_kept_whole():
    args = {"order": "A-17", "amount": 12.5, "notify": True, "tags": ["a", "b"], "command": "git push origin main"}
    texts = Texts(summary="Refund", evidence="Two\nlines")
    assert brief(args, target="shop", texts=texts) == Brief(tool="call", target="shop", args=args, texts=texts)


def test_a_bearer_token_is_masked_and_its_host_kept():
    command = 'curl -H "Authorization: Bearer {}" https://example.com/x'
    real = command.format("abc123def456ghi789")
    kept = brief({"command": real}, target=real, texts=Texts(summary=real))
    assert kept.args["command"] == kept.target == kept.texts.summary == command.format(MASK)
    assert kept.conceals


@pytest.mark.parametrize(
    ("args", "kept"),
    [
        ({"content": "x" * 1204}, "(1,204 characters)"),
        ({"new_string": "short"}, "(5 characters)"),
        ({"apiResponse": {"ok": True}}, "(1 item)"),
        ({"note": "two\nlines"}, "(9 characters)"),
        ({"note": "x" * 201}, "(201 characters)"),
        ({"rows": list(range(11))}, "(11 items)"),
        ({"edit": {"path": "a", "body": "private"}}, {"path": "a", "body": "(7 characters)"}),
        ({"expect": "sha256:" + "ab" * 32}, "sha256:(64 characters)"),
        ({"command": "cat <<'END' > notes\nprivate\nEND"}, "cat <<'END' > notes (12 characters)"),
        ({"command": "tee notes <<< private"}, "tee notes <<< (8 characters)"),
    ],
)
def test_contents_and_hashes_become_a_note(args, kept):
    result = brief(args)
    assert list(result.args.values()) == [kept]
    assert result.conceals


@pytest.mark.parametrize(
    "args",
    [
        {"password": "correct horse battery"},
        {"login": {"password": "horse.battery"}},
        {"argv": ["--password", "correct horse"]},
        {"env": [{"name": "PASSWORD", "value": "correct horse"}]},
        {"command": 'PASSWORD="correct horse" ./deploy'},
        {"command": "login --password horse.battery"},
        {"url": "postgres://app:a(horse)@db/prod"},
    ],
)
def test_a_doubtful_secret_that_the_card_had_to_show_is_not_kept(args):
    assert "horse" not in stored(brief(args))


@pytest.mark.parametrize(
    "args",
    [
        {"command": "git push --force origin reset-password:main"},
        {"sql": "DELETE FROM sessions WHERE token = token"},
        {"token": "WBTC", "require_auth": 0},
    ],
)
def test_history_keeps_the_effect(args):
    assert brief(args).args == args


def test_a_password_that_is_a_plain_word_stays_in_the_target():
    assert brief({"password": "production"}, target="production").target == "production"


def test_a_secret_argument_repeated_elsewhere_is_not_kept():
    kept = brief({"pin": "918273", "note": "is 918273"}, texts=Texts(summary="Unlock with 918273"))
    assert "918273" not in stored(kept)


def test_preconditions_are_left_out():
    kept = brief({}, preconditions={"file": "abc123"})
    assert "abc123" not in stored(kept)
    assert kept.conceals


def test_of_a_highly_sensitive_tool_only_names_are_kept():
    kept = brief({"patient": "p-17"}, target="ward", texts=Texts(summary="p-17"), high_sensitivity=True)
    assert kept == Brief(tool="call", args={"patient": "(not kept)"}, conceals=True, conceals_target=True)


def test_long_texts_are_clipped_in_history_but_not_for_reviewers():
    texts = Texts(evidence="TOKEN=abc123 " + "x" * 5000)
    whole = f"TOKEN={MASK} " + "x" * 5000
    assert mask_contents(Contents(action=Action("call", {}), texts=texts), masker).texts == Texts(evidence=whole)
    assert brief({}, texts=texts).texts.evidence == f"{whole[:2000]}… (3,015 more)"


def test_the_size_is_bounded_whatever_the_input():
    args = {f"{number}{'k' * 500}": [["v" * 150] * 3] * 3 for number in range(500)}
    kept = brief(args, target="t" * 10_000)
    assert len(stored(kept)) < 5000
    assert kept.args["…"] == "(476 more)"


def test_revealing_shows_guesses_but_no_declared_secret():
    contents = Contents(action=Action("call", {"pin": "918273", "password": "hunter2"}))
    shown, revealed = (mask_contents(contents, masker, reveal=reveal) for reveal in (False, True))
    assert (shown.action["args"], shown.has_guesses) == ({"pin": MASK, "password": MASK}, True)
    assert (revealed.action["args"], revealed.has_guesses) == ({"pin": MASK, "password": "hunter2"}, False)
