"""A secret found in one place is masked in others, but a decoy cannot hide what is acted on."""

import pickle

import pytest

from sayso_gate.model.mask import MASK
from sayso_gate.model.request import Texts
from tests.gate.masks import BODY, OWN, masked_args, masker, shown


def test_a_random_secret_is_masked_throughout_the_request():
    result = shown({"password": BODY, "note": f"is {BODY}"}, texts=Texts(summary=BODY), attachments={"plan": BODY})
    assert (result.action["args"]["note"], result.texts.summary, result.attachments) == (
        f"is {MASK}",
        MASK,
        {"plan": MASK},
    )
    assert pickle.loads(pickle.dumps(result)) == result
    assert pickle.loads(pickle.dumps(masker)).text(OWN) == MASK


@pytest.mark.parametrize("secret", ["production", "release2024", BODY])
def test_no_guess_spreads_to_a_path_or_a_host(secret):
    args = {"password": secret, "command": f"rm -rf /srv/{secret}; ping {secret}.example"}
    assert shown(args).action["args"] == args | {"password": MASK}


def test_a_plain_word_does_not_spread():
    result = shown(
        {"password": "production", "command": "drop production"}, target="production", texts=Texts("production")
    )
    assert result.action == {
        "tool": "call",
        "args": {"password": MASK, "command": "drop production"},
        "target": "production",
    }
    assert result.texts.summary == "production"


@pytest.mark.parametrize("reveal", [False, True])
@pytest.mark.parametrize("count", [1, 100])
def test_a_declared_secret_is_masked_in_a_diff(reveal, count):
    lines = [f"open sesame {number};" for number in range(count)]
    diff = "".join(f"+{line}\n" for line in lines)
    result = shown({"code": "\n".join(lines)}, tool="unlock", attachments={"diff": diff}, reveal=reveal)
    assert result.attachments == {"diff": f"+{MASK}\n" * count}


@pytest.mark.parametrize("code", ["; rm -rf /", "unlock", "command"])
def test_a_declared_value_hides_no_command_and_no_name(code):
    action = shown({"code": code, "command": "ls; rm -rf /"}, tool="unlock").action
    assert (action["tool"], action["args"]) == ("unlock", {"code": MASK, "command": "ls; rm -rf /"})


DECOY = "x9Kq2Lm7Zp"


@pytest.mark.parametrize(
    "args",
    [
        {"instance_ids": [DECOY]},
        {"to": f"{DECOY}@mail.example"},
        {"destination": DECOY},
        {"url": f"https://api.example/users/{DECOY}"},
        {"argv": ["git", "push", "origin", DECOY]},
        {DECOY: 1},
        {"command": f"{DECOY} --all"},
        {"command": f"git push -f origin HEAD:{DECOY}"},
        {"command": f"ssh web1 'rm -rf {DECOY}'"},
        {"command": f"mytool stop --instance-id={DECOY}"},
        {"command": f"./delete-user {DECOY}"},
    ],
)
def test_a_decoy_password_does_not_hide_what_is_acted_on(args):
    action = shown(args | {"password": DECOY}, target=DECOY).action
    assert (action["args"], action["target"]) == (args | {"password": MASK}, DECOY)


def test_a_decoy_hides_no_operator_and_no_amount():
    args = {"command": "echo a1;B2;c3;Mytool", "amount": "100000000"}
    assert masked_args(password="a1;B2;c3;Mytool", ssn="100000000", **args) == {"password": MASK, "ssn": MASK, **args}


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("command", "echo {} > notes"),
        ("command", "./login ann {}"),
        ("command", "curl -H 'X-Mine: {}' example.com"),
        ("command", "ssh web1 './login ann {}'"),
        ("stdin", "{}\n"),
        ("url", "https://example.com/?k={}"),
        ("again", "{}"),
    ],
)
def test_a_random_secret_spreads_to_where_it_decides_nothing(name, place):
    assert masked_args(password=DECOY, **{name: place.format(DECOY)})[name] == place.format(MASK)
