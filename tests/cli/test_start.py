"""A command loads no heavy library that it does not use. Each would add tens of milliseconds to every start."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("modules", "unused"),
    [
        ("sayso_bot.cli.review, sayso_bot.cli.halts, sayso_bot.cli.learned", {"aiohttp", "asyncpg", "pydantic"}),
        ("sayso_bot.cli.stats, sayso_bot.server.process", {"aiohttp"}),
    ],
)
def test_a_command_loads_only_what_it_uses(modules, unused):
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not unused.intersection(loaded)
