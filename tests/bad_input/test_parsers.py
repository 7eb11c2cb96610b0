"""Whatever the parsers are given, they answer or refuse. They never crash, and never make up a yes."""

import json
from base64 import urlsafe_b64encode
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso_bot.server.settings import read_config
from sayso_gate.features.cards.buttons import read_button
from sayso_gate.features.cards.notice_buttons import Command, open_notice_button, sign_notice_button
from sayso_gate.model.errors import Malformed
from sayso_gate.model.json import parse_json
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config import ConfigError

KEYS = Keys([b"m" * 32], b"l" * 32)

tokens = st.text() | st.sampled_from([30, 48]).flatmap(
    lambda size: st.binary(min_size=size, max_size=size).map(lambda raw: urlsafe_b64encode(raw).decode())
)

SOUND_CONFIG = {
    "requesters.agent.key": '"agent-key-for-tests"',
    "reviewers.first.key": '"first-key-for-tests"',
    "routes.default.stages": '[{ reviewers = ["first"], timeout = "10m" }]',
}
PLACES = """listen public_url database secret_keys requesters requesters.agent.key requesters.agent.callback_urls
    requesters.agent.max_open requesters.agent.route reviewers reviewers.first.telegram reviewers.first.slack groups
    groups.team groups.team.members routes routes.default.stages routes.default.claim_within tools tools.t
    tools.t.editable tools.t.secret_args rules learning credentials.c slack telegram telegram.webhook_url""".split()  # noqa: SIM905
ODD_TEXTS = ["", " ", "\0", "env:", "env:\0", "file:", "file:\0", "file:.",
             "file:~nobody-here/x", "9" * 30 + "d", "9" * 5000, "²", "h:²",
             "http://[", "https://h:x", "http://\u2100", "(" * 5000, ":", "first"]  # fmt: skip
ODD_VALUES = [
    *map(json.dumps, ODD_TEXTS),
    *("-1", "0", "nan", "inf", "1e308", "true", "9" * 5000, "1979-05-27", "{}", "[]", "[" * 600 + "]" * 600),
]
toml_values = st.recursive(
    st.sampled_from(ODD_VALUES),
    lambda inner: (
        inner.map("[{}]".format)
        | st.builds("{{ {} = {} }}".format, st.sampled_from(["reviewers", "timeout", "when", "tool", "x"]), inner)
    ),
    max_leaves=3,
)


def load_or_refuse(path, content):
    path.write_bytes(content)
    with suppress(ConfigError):
        read_config(path)


def config_with(place, value):
    others = {name: text for name, text in SOUND_CONFIG.items() if not name.startswith(place)}
    return "\n".join(f"{name} = {text}" for name, text in (others | {place: value}).items()).encode()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("config") / "sayso.toml"


@given(tokens)
def test_a_made_up_token_opens_nothing(token):
    button = read_button(token)
    assert button is None or len(button.request_id) == 20
    assert open_notice_button(token, "first", KEYS) is None


@given(st.integers(0, 63), st.characters())
def test_a_notice_button_with_one_character_changed_opens_nothing(at, character):
    token = sign_notice_button("first", Command.FORGET, b"p" * 32, KEYS)
    changed = token[:at] + character + token[at + 1 :]
    assert (open_notice_button(changed, "first", KEYS) is not None) == (changed == token)


@given(st.binary() | st.text('[]{}",:\\u0d8e-19 ').map(str.encode))
def test_json_is_refused_or_means_what_it_means_to_anyone(data):
    with suppress(Malformed):
        assert parse_json(data) == json.loads(data)


@given(st.binary() | st.builds(config_with, st.sampled_from(PLACES), toml_values))
def test_any_file_loads_or_is_a_configuration_error(path, content):
    load_or_refuse(path, content)


@pytest.mark.parametrize("place", PLACES)
def test_an_odd_value_loads_or_is_a_configuration_error(path, place):
    for value in ODD_VALUES:
        load_or_refuse(path, config_with(place, value))
        load_or_refuse(path, config_with(place, f"[{value}]"))
