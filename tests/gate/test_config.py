"""Configuration files as people save them, and the mistakes that stop a start."""

import socket
from datetime import timedelta

import pytest

from sayso_bot.server.process import bind
from sayso_bot.server.settings import read_config
from sayso_gate.rules.config import Caller, Config, ConfigError
from sayso_gate.rules.config.values import hash_key, secrets_in

SAMPLE = """\
[telegram]
token = "123:abc"
[requesters.agent]
key = "agent-secret"
[reviewers.first]
telegram = 1001
key = "first-secret"
[routes.default]
stages = [{ reviewers = ["first"], notify = ["telegram:-100"], timeout = "30m" }]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "sayso.toml").write_bytes(text.encode(encoding))
        return read_config(tmp_path / "sayso.toml")

    return load


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[telegram]", "\ufeff[telegram]"),
        ("\n", "\r\n"),
        *(('"30m"', f'"{spelling}"') for spelling in ("30 min", " 30M ", "0.5h", "29m 60s")),
        ("1001", '" 1001 "'),
        ('["first"]', '["first "]'),
        ('"123:abc"', '"file:token.txt"'),
        ('"123:abc"', '"env: TEST_TOKEN"'),
    ],
)
def test_another_spelling_means_the_same(load, tmp_path, monkeypatch, old, new):
    (tmp_path / "token.txt").write_bytes(b"\xef\xbb\xbf123:abc\r\n")
    monkeypatch.setenv("TEST_TOKEN", "123:abc\n")
    config = load(SAMPLE.replace(old, new))
    assert config == load(SAMPLE)
    assert config.route("default").stages[0].timeout == timedelta(minutes=30)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("timeout", "timout", "routes.default.stages[0].timout: unknown key"),
        ("[telegram]", "[telegramm]", "telegramm: unknown key"),
        *(('"30m"', spelling, "timeout: write a duration") for spelling in ("30", '"30"', '"1,5h"', '"-5m"', '"1mo"')),
        ('"30m"', '"0s"', "more than zero"),
        ('"agent-secret"', '" "', "requesters.agent.key: the secret is empty"),
        ('"agent-secret"', '"env:SAYSO_TEST_UNSET"', "SAYSO_TEST_UNSET is empty or not set"),
        ('"agent-secret"', '"file:missing"', "requesters.agent.key: cannot read"),
        ('"agent-secret"', '"sha256:abc"', "64 hexadecimal digits"),
        ("first-secret", "agent-secret", "the same key is used at requesters.agent.key"),
        ("first-secret", hash_key("agent-secret"), "the same key is used at requesters.agent.key"),
        ("[routes", '[reviewers.second]\ntelegram = "1001"\n[routes', "the same chat id"),
        ("1001", '"@first"', "reviewers.first.telegram: write the person's numeric id"),
        ('["first"]', '["frist"]', "there is no [reviewers.frist]"),
        ('["first"]', '"first"', "write a list"),
        (
            'stages = [{ reviewers = ["first"',
            'quorum = 2\nstages = [{ reviewers = ["first", "first"',
            "quorum: 2 cannot",
        ),
        ("stages", "quorum = 0\nstages", "routes.default.quorum"),
        ("telegram:-100", "slack:C1", "for a configured channel"),
        ("[reviewers.first]", 'route = "night"\n[reviewers.first]', "there is no [routes.night]"),
        ("[routes", "[reviewers.policy]\n[routes", "reserved"),
        ("[requesters", 'api_url = "http://example.com"\n[requesters', "only on loopback"),
        ("[telegram]", 'database = "postgresql://db"\n[telegram]', "secret_keys: required"),
        ("[telegram]", 'secret_keys = ["agent-secret"]\n[telegram]', "secret_keys[0]: a secret key is 32"),
        ("[telegram]", 'listen = "8470"\n[telegram]', "listen: write a host and a port"),
        ('"agent-secret"', "“agent-secret”", "line 4"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_echoed(load, old, new, message):
    with pytest.raises(ConfigError) as refused:
        load(SAMPLE.replace(old, new))
    assert message in str(refused.value)
    assert "agent-secret" not in str(refused.value)


def test_another_encoding_is_named(load):
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        load(SAMPLE, "utf-16")


def test_a_hash_stands_for_its_key_but_is_no_key(load):
    config = load(SAMPLE.replace("first-secret", hash_key("first-secret").upper()))
    assert config.caller("first-secret") == Caller("reviewer", "first")
    assert config.caller(hash_key("first-secret")) is None


def test_an_empty_file_binds_loopback_and_entitles_nobody(load):
    config = load("")
    assert (config.bind, config.route("default").reviewers(0)) == (("127.0.0.1", 8470), [])


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ConfigError, match="listen: cannot use"):
        bind(Config(listen=f"127.0.0.1:{taken.getsockname()[1]}"))


def test_each_secret_is_found_once_and_where_the_file_has_it(tmp_path):
    (path := tmp_path / "sayso.toml").write_text(SAMPLE)
    config = read_config(path)
    assert config.active_reviewers  # a cached copy of the reviewers, with their keys
    places = sorted(".".join(place) for place, _ in secrets_in(config))
    assert places == ["requesters.agent.key", "reviewers.first.key", "telegram.token"]
