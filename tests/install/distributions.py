"""What the wheel holds, whether it is built from the checkout or from the sdist."""

import os
import sys
import tomllib
import zipfile
from pathlib import Path

from tests.install.packages import PIP, ROOT
from tests.install.stranger import expect, output_of


async def wheel_from_sdist(folder):
    backend, built = folder / "backend", folder / "from-sdist"
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    await output_of(*PIP, "install", "--target", backend, *requirements)
    env = os.environ | {"PYTHONPATH": str(backend)}
    await output_of(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", built, cwd=ROOT, env=env)
    (sdist,) = built.glob("*.tar.gz")
    await output_of(*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", built, sdist, env=env)
    (wheel,) = built.glob("*.whl")
    return wheel


def check(direct, from_sdist):
    files = _files(direct)
    foreign = {top for name in files if not (top := Path(name).parts[0]).startswith("sayso")}
    expect(not foreign, f"The wheel installs names that could be a user's own: {sorted(foreign)}")
    shipped = {
        Path(name).name: content for name, content in files.items() if name.startswith("sayso_storage/migrations/")
    }
    wanted = {file.name: file.read_bytes() for file in (ROOT / "migrations").glob("*.sql")}
    expect(wanted and shipped == wanted, f"The wheel's migrations are not those of the source: {sorted(shipped)}")
    differing = {name for name, _ in files.items() ^ _files(from_sdist).items()}
    expect(not differing, f"A wheel built from the sdist differs in {sorted(differing)}")


def _files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
