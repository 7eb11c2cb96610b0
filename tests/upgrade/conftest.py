"""Each release fills one SAYSO_HOME and stops. Today's code then takes it over, once for all the tests."""

from types import SimpleNamespace

import pytest_asyncio

from bench.release import RELEASES, TODAY, unpack
from tests.install.stranger import output_of
from tests.upgrade.filling import fill
from tests.upgrade.reading import read_all
from tests.upgrade.site import open_site


@pytest_asyncio.fixture(scope="session", loop_scope="session", params=RELEASES)
async def release(request, tmp_path_factory):
    """What a release leaves behind. `copy` is its SAYSO_HOME as no later code has touched it."""
    code = unpack(RELEASES[request.param], tmp_path_factory.mktemp("release"))
    folder = tmp_path_factory.mktemp("upgrade")
    backup, copy = folder / "release.backup", folder / "copy"
    async with open_site(folder / "home") as site:
        async with site.serving(code) as gate:
            made = await fill(site, code, gate)
            await site.sayso(code, "backup", backup)
            (await gate.claim(made.spent_after_backup)).expect(200)
            (await gate.post(made.spent_after_backup, "outcome", {"ok": True})).expect(200)
            told = await read_all(site, code, gate, made.cookies)
        await output_of("cp", "-a", site.home, copy)
        yield SimpleNamespace(code=code, site=site, made=made, told=told, backup=backup, copy=copy)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def upgraded(release):
    """Today's gate on that SAYSO_HOME. `told` is read before any test has changed something."""
    release.site.receiver.is_up = True
    async with release.site.serving(TODAY) as gate:
        yield SimpleNamespace(gate=gate, told=await read_all(release.site, TODAY, gate, release.made.cookies))
