"""An argument is masked by its name or its declaration, unless its value decides what the action does."""

import copy
import shlex

import pytest

from sayso_gate.model.mask import MASK
from sayso_gate.model.request import Texts
from tests.gate.masks import BODY, TOKENS, masked_args, masker, shown


@pytest.mark.parametrize("name", ["password", "DB_PASS", "apiKey", "X-Api-Key", "client_secret", "Authorization"])
@pytest.mark.parametrize("secret", ["hunter2", "Tr0ub4dor&3", "p@ssw0rd!", "wJalrXUtnF/K7MDENG/bPxRfiCYKEY", 123456])
def test_arguments_named_as_secrets_are_masked_at_any_depth(name, secret):
    assert masked_args(a=[{name: secret}], **{name: secret}) == {"a": [{name: MASK}], name: MASK}


@pytest.mark.parametrize("name", ["max_tokens", "key", "author", "bypass", "token_count", "secret_name"])
def test_arguments_with_similar_names_are_shown(name):
    assert masked_args(**{name: "abc123"}) == {name: "abc123"}


@pytest.mark.parametrize(
    "value",
    ["rm -rf /", "x;reboot", "$(id)", "reboot", "https://evil/", "evil.example", "/etc/passwd", "./run", True, None],
)
def test_naming_an_argument_token_hides_no_command_or_address(value):
    assert masked_args(token=value) == {"token": value}


def test_secrets_are_found_in_the_usual_structures():
    def args(secret):
        return {
            "argv": ["login", "--password", secret, "prod"],
            "env": [{"name": "DB_PASSWORD", "value": secret}],
            "headers": {"Authorization": f"Bearer {secret}", "Cookie": f"a={secret}; b={secret}"},
            "auth": {"role": "admin", "password": secret},
        }

    assert masked_args(**args("hunter2")) == args(MASK)


def test_declared_arguments_are_masked_whole_for_their_own_tool_only():
    args = {"code": {"words": "open the door; now"}, "door": 4}
    assert masker.action({"tool": "unlock", "args": args})["args"] == {"code": MASK, "door": 4}
    assert masked_args(**args) == args


def test_every_part_of_the_action_is_masked_and_the_original_is_untouched():
    def action(secret):
        return {"tool": secret, "args": {}, "target": secret, "preconditions": {"a": secret}, "workspace": secret}

    original = action(TOKENS[0])
    before = copy.deepcopy(original)
    assert masker.action(original) == action(MASK)
    assert original == before


def test_names_that_mask_alike_remain_separate_arguments():
    shown = masked_args(**{TOKENS[0]: 1, TOKENS[1]: 2})
    assert list(shown.values()) == [1, 2]
    assert all(name.startswith(MASK) for name in shown)


def test_a_requester_cannot_write_a_mask():
    assert MASK not in masked_args(command=f"echo {MASK}")["command"]


@pytest.mark.parametrize("secret", ["x7(Lq;2 &v", "plum tractor velvet", "it's\"$9|Zq`", "production", "a/B3+x<Yq"])
def test_a_password_is_masked_whole_whatever_it_holds(secret):
    assert masked_args(password=secret) == {"password": MASK}
    assert masked_args(argv=["mysql", f"-p{secret}", "shop"]) == {"argv": ["mysql", f"-p{MASK}", "shop"]}
    for place in ("PGPASSWORD={} psql shop", "docker login -p {} example.com"):
        command = masked_args(command=place.format(shlex.quote(secret)))["command"]
        assert command.replace("'", "") == place.format(MASK)


@pytest.mark.parametrize(
    "args",
    [
        {"token": "WBTC"},
        {"token": "0x2260FAC5E5542a773Aa44fBCfeDf7C193bc2C599"},
        {"require_auth": 0},
        {"token": "stETH", "max_token": 100_000},
        {"session_id": BODY, "keys": [BODY], "token_id": BODY, "secret_version": BODY},
        {"auth": "none", "secret": "prod-db-01", "reset_password": "everyone"},
        {"key": "550e8400-e29b-41d4-a716-446655440000", "idempotency_key": BODY},
        {"password": "x'; DROP TABLE users; --"},
        {"env": {"PASSWORD": "mytool"}, "command": "$PASSWORD --all"},
        {"argv": ["rm", "--password", "data"]},
        {"argv": ["sh", "-c", "echo 'password='; Mytool X; echo ''"]},
    ],
)
def test_values_that_decide_the_effect_are_shown(args):
    assert masked_args(**args) == args


def test_personal_numbers_are_masked_and_an_account_keeps_its_last_four():
    args = {
        "card_number": 4242424242421881,
        "cvv": "123",
        "iban": "DE89 3704 0044 0532 0130 4321",
        "ssn": "078-05-1120",
    }
    result = shown(args, texts=Texts(summary="Charge 4242424242421881 123 times"))
    assert result.action["args"] == {"card_number": f"{MASK}1881", "cvv": MASK, "iban": f"{MASK}4321", "ssn": MASK}
    assert result.texts.summary == f"Charge {MASK}1881 123 times"


MINT = "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"


@pytest.mark.parametrize(
    "args",
    [
        {"pass": "annual", "boarding_pass": "LH441-12A"},
        {"token": MINT, "command": f"swap --token {MINT} 50"},
        {"tokens": ["wstETH", "0x2::sui::SUI"]},
        {"key": "Users/aB3dE9fG/Photo1.JPG"},
        {"key": "cus_N3fFrFe8Xq2LmZ"},
        {"code": "secret = 'cHJpbnQoMSk7aW1wb3J0IG9z'\nexec(b64decode(secret))"},
        {"code": "password = 'customers'\ndb.drop(password)"},
        {"command": "PASSWORD=mytool python -c \"os.system(os.environ['PASSWORD'])\""},
        {"command": "set PASSWORD=mytool && %PASSWORD%"},
        {"command": "docker compose -p a1B2c3D4e5 down"},
        {"command": "dropdb --password Blue576"},
        {"command": r"net use Z: \\srv\a /user:bob"},
        {"command": "net use Z: /delete"},
    ],
)
def test_what_is_chosen_or_run_is_shown_under_a_secret_s_name(args):
    assert masked_args(**args) == args


def test_a_pass_beside_a_user_is_a_password_and_an_address_is_shown_only_as_a_plain_token():
    assert masked_args(user="ann", api_token=MINT, **{"pass": "annual"}) == {
        "user": "ann",
        "api_token": MASK,
        "pass": MASK,
    }
