"""All of SAYSO_HOME comes back from a file backup, so the signed head is as old as the database."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest

from sayso_bot.server.process import bind, local_url, run_gate
from sayso_bot.server.settings import read_config
from sayso_gate.engine.clock import Clock
from sayso_storage.backup.witness import Witness
from tests.install.stranger import output_of
from tests.support.harness import PEOPLE, Api, http_session


@asynccontextmanager
async def embedded_gate(home):
    config = read_config(home / "sayso.toml")
    with bind(config) as listener:
        async with run_gate(config, home, listener, Clock()), http_session() as session:
            yield Api(local_url(listener), session)


async def test_a_home_that_is_put_back_revives_no_approval_and_loses_nothing_else(sayso_home, sayso, tmp_path):
    config = sayso_home / "sayso.toml"
    config.write_text(f'listen = "127.0.0.1:0"\n{PEOPLE}[tools.look]\neffect = "read"\n')
    async with embedded_gate(sayso_home) as gate:
        spent = await gate.approved()
        (await gate.decide(await gate.ask("look", workflow="w"), "allow_run")).expect(200)
    await output_of("cp", "-a", sayso_home, tmp_path / "copy")
    async with embedded_gate(sayso_home) as gate:
        (await gate.claim(spent)).expect(200)
    await output_of("cp", "-a", f"{tmp_path}/copy/.", sayso_home)

    async with embedded_gate(sayso_home) as gate:
        assert (await gate.claim(spent)).refusal == (409, "expired")
        assert (await gate.ask("look", workflow="w"))["status"] == "approved"
        (await gate.claim(await gate.approved())).expect(200)
        verified = await sayso(config, "audit", "verify")
    assert (verified.exit_code, "was a copy" in verified.stdout) == (0, True)


@pytest.mark.parametrize("in_place", [True, False])
def test_a_witness_knows_a_copy_until_it_is_renewed(tmp_path, in_place):
    folder, copy = tmp_path / "witness", tmp_path / "copy"
    witness = Witness(folder)
    witness.renew()
    shutil.copytree(folder, copy)
    assert Witness(copy).is_copy()
    witness.renew()
    (tmp_path / "other").touch()  # takes the freed inode, since a test is quicker than a file system's clock
    if not in_place:
        folder.rename(tmp_path / "aside")
    shutil.copytree(copy, folder, dirs_exist_ok=True)
    assert witness.is_copy()
    witness.renew()
    assert not witness.is_copy()


def test_an_upgrade_a_chown_and_a_move_make_no_copy(tmp_path):
    witness = Witness(tmp_path / "witness")
    assert not witness.is_copy()
    witness.renew()
    for file in (tmp_path / "witness").iterdir():
        os.chown(file, os.getuid(), os.getgid())
        os.utime(file, (0, 0))
    assert not Witness((tmp_path / "witness").rename(tmp_path / "moved")).is_copy()
