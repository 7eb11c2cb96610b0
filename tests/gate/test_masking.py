"""Masks hide every secret, and nothing that a reviewer needs to see."""

import base64
import copy
import pickle
import random
import shlex
import textwrap

import pytest

from sayso_gate.model.action import Action
from sayso_gate.model.mask import MASK
from sayso_gate.model.request import Contents, Texts
from sayso_gate.rules.masking.contents import mask_contents
from sayso_gate.rules.masking.history import kept_note
from sayso_gate.rules.masking.masker import Masker
from tests.support.secret_places import PLACES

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
        ("Authorization: Bearer x1y2z3;rm -rf /", "Authorization: Bearer *;rm -rf /"),
        ("TOKEN=abc123$(reboot)", "TOKEN=*$(reboot)"),
        ("TOKEN=abc123&&reboot", "TOKEN=*&&reboot"),
        ("https://a:p@ss@db/", "https://a:*@db/"),
        ("https://a:b@evil.com@good.com/", "https://a:*@evil.com@good.com/"),
        ("Cookie: a=one111; b=two222; reboot", "Cookie: a=*; b=*; reboot"),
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
        "git push --force origin reset-password:main",
        "git push origin fix-token:a1b2c3d4e5",
        "DELETE FROM sessions WHERE token = token",
        "DELETE FROM users WHERE password = password",
        "DELETE FROM users WHERE name = 'a' OR\n  password = password",
        "UPDATE users SET password = email",
        "UPDATE users SET password=email",
        "psql -c 'DELETE FROM keys WHERE API_KEY=API_KEY'",
        "git push origin feature/token=abc123x",
        "rm -rf token=abc123x",
        "vault login -method oidc",
        "redis-cli DEL auth users",
        "kubectl set image auth nginx1234",
        "DELETE FROM users WHERE password = '' OR '1'='1'",
        "sudo -p token: blkdiscard /dev/sda",
        "sudo -p password: e2fsck /dev/sda",
        "sudo --password mytool",
        "initdb --auth=trust",
        "psql --password production",
        "mysql -p production",
        "docker run --name mysql -p3306:3306 image",
        "admin --reset-password alice",
        "kubectl delete secret db-7f9c8b6d5x",
        "TOKEN='rm -rf ~'; eval $TOKEN",
        "PASSWORD='mytool all now'; sh -c \"$PASSWORD\"",
        "PASSWORD=mytool; SECRET_KEY=$PASSWORD; $SECRET_KEY",
        "PASSWORD=customers; rm -rf /data/$PASSWORD",
        "PASSWORD=mytool; N=PASSWORD; ${!N}",
        "echo 'password='; Mytool X; echo ''",
        "sh -c \"echo 'password='; Mytool X; echo ''\"",
        "ssh web1 <<END\necho 'password='; Mytool X; echo ''\nEND",
        "echo \"echo 'password=';X;echo ''\" | sh",
        "A=1 PASSWORD= mytool",
        "echo password: > notes1.txt",
        "password = os.environ['DB_PASSWORD']",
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


def shown(args, *, tool="call", reveal=False, **parts):
    action = Action(tool, args, sent_target=parts.pop("target", None))
    return mask_contents(Contents(action=action, **parts), masker, reveal=reveal)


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


@pytest.mark.parametrize(
    "place",
    [
        "SECRET_KEY_BASE={}\nPORT=80",
        "X-Auth-Key: {}",
        "API_KEY_OPENAI={}",
        "const key = process.env.API_KEY || '{}';",
        "password: |\n  {}\nuser: ann",
        "kind: Secret\nmetadata:\n  name: db7x9z\ndata:\n  stripe: {}\ntype: Opaque",
        "machine example.com login ann password {}",
        "<user>ann</user><password>{}</password>",
        "define('DB_PASSWORD', '{}');",
        "env:\n- name: API_TOKEN\n  value: {}",
        "Server=db;Password={};Database=shop",
        "url: postgres://app:{}@db/shop",
        "@@ -1 +1 @@\n-password: {}\n+password: $FROM_VAULT",
        "@@ -1 +0 @@\n-mysql -p{} shop",
    ],
)
@pytest.mark.parametrize("secret", ["Zx9Qm4/Lp7Rt2Vw==", "Summer2024!"])
def test_secrets_in_files_are_masked(place, secret):
    result = shown({"content": place.format(secret)}, attachments={"diff": place.format(secret)})
    assert result.action["args"]["content"] == result.attachments["diff"] == place.format(MASK)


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


@pytest.mark.parametrize("remark", ["Wrong token: expired.", "Password: wrong", "Use auth=oauth2, secret: rotated"])
def test_a_remark_keeps_its_words_but_no_token(remark):
    assert masker.remark(remark) == kept_note(remark, masker) == remark
    assert masker.remark(f"{remark} {TOKENS[1]} token: {BODY}") == f"{remark} {MASK} token: {MASK}"


DECOY = "x9Kq2Lm7Zp"
MINT = "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"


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


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("command", 'ssh host "DB_PASS={} ./migrate"'),
        ("command", "kubectl exec api -- sh -c 'API_TOKEN={} ./warm'"),
        ("command", 'ansible-playbook a.yml -e "db_pass={} env=prod"'),
        ("command", "mysql -u a --password {}"),
        ("command", "net use Z: //srv/a /user:bob {}"),
        ("command", r"net use \\srv\a {} /user:bob"),
        ("content", 'token := "{}"'),
        ("content", 'dsn = "bob:{}@tcp(db:3306)/shop"'),
        ("content", "<?php\n$db_pass = '{}';\nnew PDO($dsn, $user, $db_pass);"),
        ("content", 'password <- "{}"'),
        ("pass", "{}"),
    ],
)
@pytest.mark.parametrize("secret", ["Blue576", "dioyq_KvCiSG", "bgsYlV+vsSKu"])
def test_secrets_are_masked_in_remote_commands_and_in_code(name, place, secret):
    assert masked_args(**{name: place.format(secret)}) == {name: place.format(MASK)}


def test_a_pass_beside_a_user_is_a_password_and_an_address_is_shown_only_as_a_plain_token():
    assert masked_args(user="ann", api_token=MINT, **{"pass": "annual"}) == {
        "user": "ann",
        "api_token": MASK,
        "pass": MASK,
    }
