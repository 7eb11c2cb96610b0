"""`sayso policy check` notices a variable that was written as a shell would take it."""

import pytest
from click.testing import CliRunner

from sayso_bot.cli import main
from tests.support.harness import PEOPLE


@pytest.mark.parametrize(
    ("value", "warns"),
    [("$PAY_KEY", True), (" ${X} ", True), ("%PAY_KEY%", True), ("env:PAY_KEY", False), ("$2b$12$abc", False)],
)
def test_a_secret_that_looks_like_a_variable_is_named_but_not_shown(tmp_path, value, warns):
    path = tmp_path / "sayso.toml"
    path.write_text(f'{PEOPLE}\n[credentials.payments]\nvalue = "{value}"\nrequesters = ["agent"]\n')

    checked = CliRunner().invoke(main, ["policy", "check", "--config", str(path)])

    assert checked.exit_code == 0, checked.output
    assert ("credentials.payments.value: this looks like a variable" in checked.output) == warns
    assert not warns or value.strip() not in checked.output
