"""Installs `sayso` and `sayso-client` into clean environments, from wheels and from a git URL."""

import asyncio
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.install.stranger import expect, output_of

_ROOT = Path(__file__).parents[2]
_CLIENT_PACKAGES = ("client/sayso",)
_GATE_PACKAGES = ("bot/sayso_bot", "gate/sayso_gate", "storage/sayso_storage", *_CLIENT_PACKAGES)
_PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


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
        await output_of(*_PIP, *target, "install", "--constraint", _ROOT / "constraints.txt", requirement, cwd=folder)
        _expect_every_file(environment, packages, files)
        return environment

    async def from_wheels():
        await output_of(*_PIP, "wheel", "--no-deps", "--wheel-dir", folder, _ROOT, _ROOT / "client")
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
    git = ("git", "--git-dir", repository, "--work-tree", _ROOT, "-c", "user.name=Sayso", "-c", "user.email=")
    await output_of("git", "init", "--bare", repository, env=env)
    await output_of(*git, "add", "--all", cwd=_ROOT, env=env)
    await output_of(*git, "commit", "--message", "The working tree", cwd=_ROOT, env=env)
    return [Path(name) for name in (await output_of(*git, "ls-files", cwd=_ROOT, env=env)).splitlines()]


def _expect_every_file(environment, packages, files):
    """Templates, static files, shell tables, migrations and the Slack manifest are among them."""
    (site,) = environment.glob("lib/python*/site-packages")
    for package in map(Path, packages):
        wanted = [file.relative_to(package.parent) for file in files if file.is_relative_to(package)]
        expect(wanted, f"The source has no package {package}")
        missing = [str(file) for file in wanted if not (site / file).is_file()]
        expect(not missing, f"{environment.name} lacks {', '.join(missing)}")
