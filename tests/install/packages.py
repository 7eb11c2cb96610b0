"""Installs `sayso` and `sayso-client` into clean environments, from wheels and from a git URL."""

import asyncio
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.install.stranger import expect, output_of

ROOT = Path(__file__).parents[2]
_CLIENT_PACKAGES = ("client/sayso",)
_GATE_PACKAGES = ("bot/sayso_bot", "gate/sayso_gate", "storage/sayso_storage", *_CLIENT_PACKAGES)
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


@dataclass(frozen=True)
class Installation:
    """Two virtual environments: one with all of Sayso, and one with the client alone."""

    source: str
    gate: Path
    client: Path


async def install_each_way(python, folder):
    repository = folder / "sayso.git"
    files = await _commit_working_tree(repository)

    async def install(environment, requirement, packages):
        await output_of(python, "-m", "venv", "--without-pip", environment)
        target = ("--python", environment / "bin/python")
        await output_of(*PIP, *target, "install", "--constraint", ROOT / "constraints.txt", requirement, cwd=folder)
        _expect_every_file(environment, packages, files)
        return environment

    async def from_wheels():
        await output_of(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT, ROOT / "client")
        (gate,), (client,) = folder.glob("sayso-*.whl"), folder.glob("sayso_client-*.whl")
        return Installation(
            "wheel",
            await install(folder / "wheel-gate", gate, _GATE_PACKAGES),
            await install(folder / "wheel-client", client, _CLIENT_PACKAGES),
        )

    async def from_git():
        url = f"git+{repository.as_uri()}"
        return Installation(
            "git URL",
            await install(folder / "git-gate", url, _GATE_PACKAGES),
            await install(folder / "git-client", f"{url}#subdirectory=client", _CLIENT_PACKAGES),
        )

    return await asyncio.gather(from_wheels(), from_git())


async def _commit_working_tree(repository):
    """Into a new repository, so that uncommitted work is checked too. Returns the files in it."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ("git", "--git-dir", repository, "--work-tree", ROOT, "-c", "user.name=Sayso", "-c", "user.email=")
    await output_of("git", "init", "--bare", repository, env=env)
    await output_of(*git, "add", "--all", cwd=ROOT, env=env)
    await output_of(*git, "commit", "--message", "The working tree", cwd=ROOT, env=env)
    names = (await output_of(*git, "ls-files", cwd=ROOT, env=env)).splitlines()
    return [file for name in names for file in _installed_as(Path(name))]


def _installed_as(file):
    """A link to a folder is installed as the files in that folder."""
    return [file / inner.name for inner in (ROOT / file).iterdir()] if (ROOT / file).is_dir() else [file]


def _expect_every_file(environment, packages, files):
    """Templates, static files, shell tables, migrations and the Slack manifest are among them."""
    (site,) = environment.glob("lib/python*/site-packages")
    for package in map(Path, packages):
        wanted = [file.relative_to(package.parent) for file in files if file.is_relative_to(package)]
        expect(wanted, f"The source has no package {package}")
        missing = [str(file) for file in wanted if not (site / file).is_file()]
        expect(not missing, f"{environment.name} lacks {', '.join(missing)}")
