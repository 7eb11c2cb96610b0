"""The operator's commands, run in this process."""

import asyncio

import pytest
from click.testing import CliRunner

from sayso_bot.cli import main


@pytest.fixture
def sayso():
    async def run(config_path, *args):
        command = [*map(str, args), "--config", str(config_path)]
        return await asyncio.to_thread(CliRunner().invoke, main, command, catch_exceptions=False)

    return run


@pytest.fixture
def file(tmp_path):
    return tmp_path / "gate.backup"
