"""The `sayso` command as a whole."""

from sayso_bot.cli import COMMANDS
from tests.support.processes import run_sayso


async def test_help_lists_every_command():
    printed = (await run_sayso("--help")).stdout
    assert all(f"  {name} " in printed for name in COMMANDS)


async def test_run_loads_nothing_of_the_server():
    finished = await run_sayso("run", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rsplit("|", 1)[1].strip() for line in finished.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"aiohttp", "asyncpg", "pydantic", "rich"}


async def test_serve_names_a_mistake_in_its_configuration(tmp_path):
    config = tmp_path / "sayso.toml"
    config.write_text('lisen = "127.0.0.1:8470"')
    finished = await run_sayso("serve", "--config", config)
    assert finished.returncode == 1
    assert "lisen" in finished.stderr
    assert "Traceback" not in finished.stderr
