"""Every configuration in the manual loads, once it has the secrets and neighbours that a fragment leaves out."""

import base64
import hashlib
import re
import tomllib

import pytest
import tomlkit

from sayso_bot.server.settings import read_config
from sayso_gate.rules.config.values import hash_key
from tests.docs.manual import ROOT, blocks

SHELL_READERS = ROOT / "docs" / "internals" / "shell-readers.md"  # its TOML is the table of programs

# A guide's blocks build on one another, and tests/guides loads them in turn.
STANDALONE = [block for block in blocks("toml") if block.page != SHELL_READERS and block.page.parent.name != "guides"]

NEIGHBOURS = {
    "slack": {"bot_token": "xoxb-docs", "app_token": "xapp-docs"},
    "telegram": {"token": "1:docs"},
    "reviewers": {
        "first": {"slack": "U0000000001"},
        "second": {"slack": "U0000000002"},
        "third": {"slack": "U0000000003"},
    },
}


def secret_for(key, name):
    """A value of the shape that `key` takes, different for each `name`."""
    digest = hashlib.sha256(name.encode())
    return f"whsec_{base64.b64encode(digest.digest()).decode()}" if key == "callback_secret" else digest.hexdigest()


@pytest.mark.parametrize("block", STANDALONE, ids=str)
def test_a_configuration_loads(block, tmp_path, monkeypatch):
    for key, source, name in re.findall(r'(\w+) = \[?"(env|file):([^"]+)"', block.text):
        if source == "env":
            monkeypatch.setenv(name, secret_for(key, name))
        else:
            (tmp_path / name).write_text(secret_for(key, name))
    shown = tomllib.loads(block.text.replace("sha256:…", hash_key("docs")))
    path = tmp_path / "sayso.toml"
    path.write_text(tomlkit.dumps(NEIGHBOURS | shown), "utf-8")

    config = read_config(path)

    assert shown.keys() <= config.model_fields_set | config.channels.keys()


@pytest.mark.parametrize("block", blocks("toml", pages=[SHELL_READERS]), ids=str)
def test_a_quoted_shell_reader_is_in_the_table(block):
    files = (ROOT / "gate" / "sayso_gate" / "rules" / "learning" / "shell" / "table").glob("*.toml")
    table = {name: entry for file in files for name, entry in tomllib.loads(file.read_text("utf-8")).items()}
    assert tomllib.loads(block.text).items() <= table.items()
