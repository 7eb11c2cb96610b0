"""`sayso policy check` names each rule that hands out a credential with nobody asked."""

import pytest
from click.testing import CliRunner

from sayso_bot.cli import main
from tests.support.harness import PEOPLE

CONFIG = f"""{PEOPLE}
[credentials.payments]
value = "env:PAYMENTS_KEY"
requesters = ["agent"]
[tools.refund]
effect = "purchase"
release = ["payments"]
[tools.look]
effect = "read"
"""


@pytest.mark.parametrize(
    ("rules", "warns"),
    [
        ({"allow": 'tool == "refund" && args.amount < 5'}, True),
        ({"allow": 'effect == "purchase"'}, True),
        ({"allow": 'tool == "refund"', "ask": 'tool == "refund" && args.amount > 5'}, True),
        ({"allow": 'tool == "refund"', "ask": 'effect == "purchase"'}, False),
        ({"allow": 'tool == "refund" && requester == "other"'}, False),
        ({"allow": 'effect == "read"'}, False),
        ({"ask": 'tool == "refund"'}, False),
    ],
)
def test_a_rule_that_releases_a_credential_unasked_is_named(tmp_path, rules, warns):
    tables = (f"[[rules]]\nname = 'to {then}'\nwhen = '{when}'\nthen = '{then}'\n" for then, when in rules.items())
    path = tmp_path / "sayso.toml"
    path.write_text(CONFIG + "".join(tables))

    checked = CliRunner().invoke(main, ["policy", "check", "--config", str(path)])

    assert checked.exit_code == 0, checked.output
    assert ('the rule "to allow" lets refund release the credential payments unasked' in checked.output) == warns
    assert ("give [tools.refund] a `call`" in checked.output) == warns
