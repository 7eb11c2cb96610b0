"""Earlier releases, taken from git history and run as real processes, for the benchmarks and the upgrade tests."""

import os
import subprocess
import sys
import sysconfig
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A new release is one more line. It runs on today's libraries, so one that Sayso drops must move to the `dev` extra.
RELEASES = {
    "0.1.0": "9452e0ffc8cb6085728a67824aa5e4ed4dba05e3",
}
BASELINE = RELEASES["0.1.0"]  # what today's speed is compared with

_CHECKOUT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Code:
    """Sayso's source in a folder. Its pyproject.toml says where the packages are and how the commands start."""

    folder: Path

    @property
    def python(self) -> tuple[str, ...]:
        # -S leaves out the editable install, so nothing that a release lacks can be imported from today's code.
        return sys.executable, "-S", "-P"

    @property
    def env(self) -> dict[str, str]:
        packages = self._project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
        roots = [str((self.folder / package).parent) for package in packages]
        libraries = map(sysconfig.get_path, ("purelib", "platlib"))
        return {"PATH": os.environ["PATH"], "PYTHONPATH": os.pathsep.join(dict.fromkeys([*roots, *libraries]))}

    def command(self, name: str) -> tuple[str, ...]:
        module, function = self._project["project"]["scripts"][name].split(":")
        return *self.python, "-c", f"import sys, {module} as entry; sys.exit(entry.{function}())"

    @property
    def _project(self) -> dict[str, Any]:
        return tomllib.loads((self.folder / "pyproject.toml").read_text())


TODAY = Code(_CHECKOUT)


def unpack(commit: str, folder: Path) -> Code:
    archive = subprocess.run(["git", "archive", commit], cwd=_CHECKOUT, capture_output=True)
    if archive.returncode:
        raise RuntimeError(f"This needs a clone with its whole history: {archive.stderr.decode()}")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xf", "-", "-C", folder], input=archive.stdout, check=True)
    return Code(folder)
