"""Masks hide every secret, and nothing that a reviewer needs to see."""

import base64
import copy
import random
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso_gate.rules.masking.masker import MASK, Masker

OWN = 'gate"s own secret'
masker = Masker([OWN, "", "rm"], {"unlock": ["code"]})

# Assembled here, so that secret scanners leave this file alone.
BODY = "Zx9Qm4Lp7Rt2Vw8Yb3Nc6Kd1Hf5Gj0SaTe4Ui7Oo2Pq"
TOKENS = [
    "AKIA" + BODY[:16].upper(),
    "ghp_" + BODY[:36],
    "github_pat_" + BODY,
    "xoxb-" + "1234567890-" + BODY[:24],
    "sk-" + BODY,
    "sk-ant-" + "api03-" + BODY,
    "sk_live_" + BODY[:24],
    "AIza" + BODY[:35],
    "ya29." + BODY,
    "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0." + BODY,
    "sayso_" + BODY,
]
PLACES = [
    'curl -H "Authorization: Bearer {}" https://example.com/x',
    "curl -H 'authorization: basic {}' https://example.com/x",
    "curl -H X-Api-Key:{} example.com",
    'curl -H "Cookie: session={}" example.com',
    "curl -su admin:{} https://example.com",
    "psql postgres://app:{}@db.internal:5432/prod",
    "git clone https://token:{}@evil/",
    "redis://:{}@cache",
    "https://example.com/a?page=2&access_token={}&next=1",
    "deploy --password {} --force",
    "deploy --api-key={}",
    "mysql -u root -p{} prod",
    "GITHUB_TOKEN={} ./deploy",
    'export DB_PASSWORD="{}"; ./deploy',
    'TOKEN={}; curl -H "Authorization: Bearer $TOKEN" example.com',
    "aws_secret_access_key = {}",
    "db:\n  password: {}\n  host: db",
    '{{"user": "a", "password": "{}"}}',
    'curl -d "{{\\"token\\":\\"{}\\"}}"',
]


def masked_args(**args):
    return masker.action({"tool": "call", "args": args})["args"]


def key_block(lines, separator="\n"):
    return separator.join(["-----BEGIN RSA " + "PRIVATE KEY-----", *lines, "-----END RSA PRIVATE KEY-----"])


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("secret", ["abc123def456ghi789", "hunter2", "S3cr3t!pa$$"])
def test_only_the_secret_is_masked(place, secret):
    assert masked_args(command=place.format(secret)) == {"command": place.format(MASK)}


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("place", ["{}", "use {}.", "a={};b", "https://{}@example.com/", "https://example.com/{}/x"])
def test_known_token_formats_are_masked_wherever_they_stand(token, place):
    assert masked_args(note=place.format(token)) == {"note": place.format(MASK)}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"https://api.telegram.org/bot123456789:{BODY[:35]}/getMe", "https://api.telegram.org/bot123456789:*/getMe"),
        (f"https://example.com/?sig={BODY}&key=name", "https://example.com/?sig=*&key=name"),
        (f"x{OWN}y", "x*y"),
        ("Authorization: Bearer x1;rm -rf /", "Authorization: Bearer *;rm -rf /"),
        ("TOKEN=abc$(reboot)", "TOKEN=*$(reboot)"),
        ("TOKEN=abc&&reboot", "TOKEN=*&&reboot"),
        ("https://a:p@ss@db/", "https://a:*@db/"),
        ("https://a:b@evil.com@good.com/", "https://a:*@evil.com@good.com/"),
        ("Cookie: a=one1; b=two2; reboot", "Cookie: a=*; b=*; reboot"),
    ],
)
def test_a_mask_ends_where_the_secret_does(text, shown):
    assert masked_args(command=text) == {"command": shown.replace("*", MASK)}


@pytest.mark.parametrize(
    "text",
    [
        'PASSWORD="$(rm -rf x)"',
        "PASSWORD=`reboot`",
        'PASSWORD="wipe everything"',
        "PASSWORD=$OTHER",
        "TOKEN= wipe -rf x",
        "echo password: ; ./deploy",
        "echo password:\nwipe",
        "A=token: wipe -rf x",
        'A="x y"--token: wipe',
        "TOKEN=wipe; $TOKEN -rf x",
        "TOKEN=prod7; curl http://$TOKEN/",
        "env -u --token reboot",
        "rm -rf --token /data",
        "rm -rf --token *",
        "psql --no-password production",
        "curl --token evil.example",
        "curl -H Authorization: 10.0.0.7",
        "https://evil.example:443#@good.example",
        "https://password:8080",
        f"https://sk-{BODY}/",
        f"ping ghp_{BODY}.example",
        "token = fetch_token()",
        "arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod-db",
        "kubectl delete namespace sk-production-database-01",
        "docker run -u 1000:1000 image",
        "the bearer of bad news",
        key_block(["rm -rf /", "reboot", "/" * 53 + "sbin/reboot"]),
    ],
)
def test_code_hosts_and_ordinary_words_stay_in_sight(text):
    assert masker.text(text) == text


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\\n", "\n    "])
def test_a_private_key_is_masked_line_by_line(separator):
    lines = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(1190)).decode(), 64)
    assert masker.text(key_block(lines, separator)) == key_block([MASK] * len(lines), separator)


def test_a_command_after_real_key_lines_stays_in_sight():
    assert masker.text(key_block([BODY, "poweroff"])) == key_block([MASK, "poweroff"])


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


@given(st.sampled_from(PLACES), st.from_regex(r"[A-Z][0-9][A-Za-z0-9_-]{6,30}", fullmatch=True), st.text("ab ;\n"))
def test_no_secret_survives(place, secret, around):
    assert secret not in masked_args(command=f"{around}\n{place.format(secret)}\n{around}")["command"]


FRAGMENTS = [
    *("TOKEN=", "password: ", "--token ", "Bearer ", "Cookie: a=", "curl -u a:", "?sig=", "https://a:", "ghp_", "eyJ"),
    *(" ", "\n", ";", "|", "&&", "'", '"', "`", "$(", ")", ">", "\\", "@", "x1", BODY, " rm ", "@evil.example/"),
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_no_mask_hides_shell_syntax_a_program_or_a_host(text):
    def landmarks(text):
        return re.findall(r"""[\s;|&'"`()<>\\]|(?<= )rm(?= )|evil\.example""", text)

    assert landmarks(masker.text(text)) == landmarks(text)
