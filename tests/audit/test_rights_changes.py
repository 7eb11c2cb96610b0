"""The lines that a reload prints, and that `rights_changed` records."""

from sayso_bot.server.settings import read_config
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config.rights import changes_between, settings_of
from tests.support.harness import PEOPLE

SIGN_ON = '[sign_on]\nissuer = "https://id.example.com"\nclient_id = "sayso"\n'


def test_sign_on_is_added_and_removed_like_any_other_table(tmp_path):
    def settings(table):
        path = tmp_path / "sayso.toml"
        path.write_text(f'public_url = "https://sayso.example.com"\n{PEOPLE}{table}')
        return settings_of(read_config(path), Keys([bytes(32)], bytes(32)))

    off, on = settings(""), settings(SIGN_ON)
    assert changes_between(off, on)[0] == "sign_on: added"
    assert changes_between(on, off) == ["sign_on: removed"]
