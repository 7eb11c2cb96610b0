"""Account numbers and passwords are masked in free text, and names that only look like secrets are not."""

import pytest

from sayso_gate.model.action import Action
from sayso_gate.model.mask import MASK
from sayso_gate.model.request import Contents, Texts
from sayso_gate.rules.masking.contents import mask_contents
from sayso_gate.rules.masking.masker import Masker

masker = Masker([])
CARD, IBAN = "4242424242424242", "DE89 3704 0044 0532 0130 00"


def contents(args, summary=None):
    return Contents(action=Action("call", args), texts=Texts(summary=summary))


def shown_args(args, summary=None):
    return mask_contents(contents(args, summary), masker).action["args"]


@pytest.mark.parametrize(
    ("number", "left"),
    [
        (CARD, "4242"),
        ("4222222222222", "2222"),
        ("5555 5555 5555 4444", "4444"),
        ("3782-822463-10005", "0005"),
        (IBAN, "30 00"),
        ("GB29NWBK60161331926819", "6819"),
        ("nl91 abna 0417 1643 00", "43 00"),
    ],
)
@pytest.mark.parametrize("place", ["{}", "Refund to {}.", "Use {} 12 times", "id,who,paid\r\n7,Ann,{}\r\n", "-{},Ann"])
def test_an_account_in_free_text_keeps_its_last_four(number, left, place):
    text, masked = place.format(number), place.format(MASK + left)
    request = contents({"note": text}, text)
    shown = mask_contents(request, masker)
    assert shown.action["args"]["note"] == shown.texts.summary == masker.remark(text) == masked
    assert shown.has_guesses
    assert mask_contents(request, masker, reveal=True).texts.summary == text


@pytest.mark.parametrize(
    "args",
    [
        {"note": "At 1700000000004 or 20270104155535, 4242424242424241 and DE88370400440532013000"},
        {"note": f"Order #{CARD}, 0.{CARD}, job-{CARD} and /files/{CARD}"},
        {"to": IBAN, "order_id": CARD, "ids": [CARD], "payee": f"Ann, {IBAN}"},
        {"body": f'{{"to": "{IBAN}"}}'},
        {"content": f"who,order_id\nAnn,{CARD}\n"},
        {"command": f"./delete-user {CARD}"},
        {"sql": f"DELETE FROM jobs WHERE run IN (7, {CARD})"},
        {"secrets": ["db-prod", "stripe", "stripe2024"]},
        {"command": "gcloud secrets versions access latest --secret=db7Prod2x"},
        {"content": "set -e\ngcloud secrets versions access 3 --secret=db7Prod2x\n"},
        {"argv": ["gcloud", "secrets", "versions", "access", "3", "--secret", "db7Prod2x"]},
        {"pwd": "build"},
        {"pin": 120},
        {"command": "ssh mysql -p2222"},
        {"command": "ssh -t -l ann mysql -p2222"},
    ],
)
def test_names_and_what_is_acted_on_are_shown(args):
    assert shown_args(args, summary=f"Pay {IBAN} with {CARD}") == args


@pytest.mark.parametrize(
    ("name", "place", "secret"),
    [
        ("command", "ssh -t db mysql -p{}", "2222"),
        ("command", "deploy --secret={}", "db7Prod2x"),
        ("command", "curl -d 'number={}4242' example.com", CARD[:-4]),
        ("pwd", "{}", "Tiger7"),
        ("pin", "{}", "1204"),
        ("cvv", "{}", "120"),
    ],
)
def test_the_secrets_that_resemble_those_names_are_masked(name, place, secret):
    assert shown_args({name: place.format(secret)}) == {name: place.format(MASK)}


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("Sign in with password: {} and retry", "Sunflower88"),
        ("Her password is {}.", "Sunflower88"),
        ("Use it, and the password is {}", "hunter2-Xy9"),
        ("The password is {}.", "Summer-24"),
        ("The password is base64-encoded. CVV {}", "913"),
        ("It has CVV {}, she says", "9137"),
        ("The PIN is {}.", "9137"),
        ("Wrong token: expired. The password is too-short. Pin 120 failed. CVV {}", "913"),
    ],
)
def test_a_secret_that_a_sentence_names_is_masked(place, secret):
    text = place.format(secret)
    assert mask_contents(contents({}, text), masker).texts.summary == masker.remark(text) == place.format(MASK)


@pytest.mark.parametrize("secret", ["Sunflower88", "hunter2", "Tiger7", "blue-horse-42", "plum tractor velvet"])
def test_a_comment_does_not_repeat_the_request_s_password(secret):
    for request in (contents({"password": secret}), contents({}, f"password: '{secret}'")):
        assert masker.remark(f"Never send {secret} again", request) == f"Never send {MASK} again"


def test_a_decoy_password_takes_no_plain_word_from_a_comment():
    assert masker.remark("Not in production", contents({"password": "production"})) == "Not in production"
