"""The stand-in payment service as a command."""

from click.testing import CliRunner

from sayso_bot.demo.payments import main


def test_a_key_file_that_cannot_be_written_is_not_blamed_on_sayso_home(tmp_path):
    (tmp_path / "file").touch()
    result = CliRunner().invoke(main, [str(tmp_path / "file" / "payments.key")])
    assert (result.exit_code, "Cannot write" in result.stderr, "SAYSO_HOME" in result.stderr) == (1, True, False)
