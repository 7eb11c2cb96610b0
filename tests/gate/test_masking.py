"""In commands, files and remarks, masks hide every secret, and nothing that a reviewer needs to see."""

import base64
import random
import textwrap

import pytest

from sayso_gate.model.mask import MASK
from sayso_gate.rules.masking.history import kept_note
from tests.gate.masks import BODY, OWN, TOKENS, masked_args, masker, shown
from tests.support.secret_places import PLACES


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


@pytest.mark.parametrize("remark", ["Wrong token: expired.", "Password: wrong", "Use auth=oauth2, secret: rotated"])
def test_a_remark_keeps_its_words_but_no_token(remark):
    assert masker.remark(remark) == kept_note(remark, masker) == remark
    assert masker.remark(f"{remark} {TOKENS[1]} token: {BODY}") == f"{remark} {MASK} token: {MASK}"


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
