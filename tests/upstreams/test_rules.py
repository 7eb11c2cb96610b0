"""Configurations, listings and schemas, with no server."""

import socket

import pytest

from sayso_bot.server.settings import read_config
from sayso_gate.model.action import Action
from sayso_gate.model.errors import Invalid
from sayso_gate.model.request import Contents
from sayso_gate.model.upstream import Listings
from sayso_gate.rules.calls import destination_of, keeps_destination
from sayso_gate.rules.config import ConfigError
from sayso_gate.rules.listings import listing_of, secrets_of, tool_result
from sayso_gate.rules.policy.assess import assess
from sayso_gate.rules.schemas import require_schema_fit
from tests.support.harness import PEOPLE

URL = 'url = "http://127.0.0.1:1/mcp"'
ANY = {"type": "object"}


@pytest.fixture
def load(tmp_path):
    def read(text):
        (path := tmp_path / "sayso.toml").write_text(PEOPLE + text)
        return read_config(path)

    return read


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        (f"[mcp.a]\n{URL}\n[mcp.a_b]\n{URL}", "could be those of"),
        (f'[mcp."a b"]\n{URL}', "begins the names of tools"),
        ('[mcp.a]\nurl = "http://mcp.example/mcp"', "use https"),
        (f'[mcp.a]\n{URL}\ncredential = "k"', "there is no"),
        (f'[mcp.a]\n{URL}\ncredential = "k"\n[credentials.k]\nvalue = "v"\n[tools.t]\nrelease = ["k"]', "stays in"),
    ],
)
def test_a_mistake_stops_the_start(load, text, mistake):
    with pytest.raises(ConfigError, match=mistake):
        load(text)


def test_clashing_and_unusable_tools_are_left_out(load):
    config = load(f'[mcp.read]\n{URL}\n[tools.read_mail]\ncall = {{ method = "GET", {URL} }}')
    tools = [{"name": name, "inputSchema": ANY} for name in ("file", "mail", "twice", "twice", "a\nb", "page")]
    listing = listing_of(config, "read", [*tools, {"name": "big", "inputSchema": ANY | {"title": "x" * 70_000}}])
    assert list(listing.tools) == ["read_page"]
    assert len(listing.left_out) == 5


def test_a_read_only_hint_passes_nothing_and_a_new_url_voids(load):
    config = load(f"[mcp.a]\n{URL}")
    listing = listing_of(config, "a", [{"name": "b", "inputSchema": ANY, "annotations": {"readOnlyHint": True}}])
    config, action = config.with_listings(Listings({"a": listing})), Action(tool="a_b", args={})
    assert assess(config, "agent", action).verdict == "ask"
    contents = Contents(action=action, destination=destination_of(config, action))
    assert keeps_destination(config, contents)
    moved = load(f"[mcp.a]\n{URL.replace('/mcp', '/other')}").with_listings(config.listings)
    assert not keeps_destination(moved, contents)


def test_tokens_in_a_url_are_scrubbed_from_a_result(load):
    config = load('[mcp.a]\nurl = "https://mcp.example/v1/abcd1234/mcp?key=long%2Bwordy%2Bsecret&mode=all"')
    result = tool_result(404, b"No /v1/abcd1234/mcp?key=long%2Bwordy%2Bsecret&mode=all", secrets_of(config, "a"))
    assert result.body == "No /v1/[credential]/mcp?key=[credential]&mode=all"


def test_a_remote_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        with pytest.raises(Invalid, match="another document"):
            require_schema_fit({"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/schema"}, {})
        with pytest.raises(BlockingIOError):
            listener.accept()


DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)} | {"60": {}}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"properties": {"a": {"pattern": "^(a+)+$"}}}, "a must meet pattern"),
        ({"properties": {"a": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}}, "a must meet type"),
        ({"required": ["b"]}, "'b' is a required"),
        ({"$ref": "#"}, "too intricate"),
        ({"$ref": "#/$defs/0", "$defs": DOUBLING}, "too intricate"),
        ({"required": 7}, "broken"),
    ],
)
def test_a_misfit_is_refused_in_bounded_time_without_its_value(schema, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        require_schema_fit(schema, {"a": "a" * 80 + "!"})
    assert "aaa" not in str(refusal.value)
