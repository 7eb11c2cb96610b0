"""Sayso and a user's own modules do not notice each other, whatever the user's are called."""

import asyncio
import sys
from importlib.util import find_spec
from pathlib import Path

from sayso_bot.demo.drill.process import GateProcess
from tests.support.harness import PEOPLE, SECRET_KEY
from tests.support.postgres import connected
from tests.support.processes import run_sayso

COMMON_NAMES = ("bot", "gate", "storage", "migrations")


def test_every_package_that_is_installed_starts_with_sayso():
    for package in ("sayso", "sayso_bot", "sayso_gate", "sayso_storage"):
        source_root = Path(find_spec(package).origin).parents[1]
        assert [init.parent.name for init in source_root.glob("*/__init__.py")] == [package]


async def test_sayso_runs_none_of_the_users_code_or_sql(tmp_path, sayso_home, databases):
    for name in ("bot", "gate", "storage"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('this module is not Sayso')")
    (tmp_path / "migrations").mkdir()
    (tmp_path / "migrations/__init__.py").touch()
    (tmp_path / "migrations/0001_shop.sql").write_text("CREATE TABLE orders ()")
    env, url = {"PYTHONPATH": str(tmp_path)}, databases.create(migrated=False)

    assert (await run_sayso("--help", env=env, cwd=tmp_path)).returncode == 0
    config = f'database = "{url}"\nsecret_keys = ["{SECRET_KEY}"]\n{PEOPLE}'
    async with GateProcess(config, sayso_home, env), connected(url) as connection:
        assert await connection.fetchval("SELECT to_regclass('orders') IS NULL AND to_regclass('requests') IS NOT NULL")


async def test_a_users_folder_without_an_init_file_still_imports(tmp_path):
    for name in COMMON_NAMES:
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").touch()
    imports = ", ".join(f"{name}.mine" for name in COMMON_NAMES)
    app = await asyncio.create_subprocess_exec(sys.executable, "-c", f"import {imports}", cwd=tmp_path)
    assert await app.wait() == 0
