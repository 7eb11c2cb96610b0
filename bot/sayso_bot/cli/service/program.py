"""Copies the running Sayso to where only root can change it, with its libraries and, if need be, its Python."""

import os
import shlex
import shutil
import stat
import sys
import sysconfig
from functools import partial
from importlib import import_module
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sayso_bot.cli.service import elf, system
from sayso_bot.cli.service.layout import Layout, is_closed
from sayso_bot.cli.service.offer import LAUNCHER_VARIABLE
from sayso_bot.cli.terminal import Failure

PYTHON = "bin/python"

_OWN_PACKAGES = ("sayso", "sayso_bot", "sayso_gate", "sayso_storage")
_VERSION = f"python{sysconfig.get_python_version()}"
_UNUSED_IN_STDLIB = ("site-packages", "test", "idlelib", "tkinter", "ensurepip", "config-*", "*.opt-?.pyc")
_HIDDEN_BY_THE_UNIT = ("/home", "/root", "/run/user")

_LAUNCHER = """\
#!/bin/sh
# The service's own `sayso`. Under sudo, it runs the command as the gate's account.
export PYTHONSAFEPATH=1
if [ "$1" != service ]; then
  export PATH=/usr/sbin:/usr/bin:/sbin:/bin SAYSO_HOME={state} HOME={state} {variable}={launcher}
  if [ "$(id -u)" = 0 ]; then
    exec setpriv --reuid {account} --regid "$(id -g {account})" --clear-groups {launcher} "$@"
  elif [ ! -r "$SAYSO_HOME" ]; then
    echo "Error: The gate's files are closed to this account. Run this command with sudo." >&2
    exit 1
  fi
fi
exec {python} -I -m sayso_bot.cli "$@"
"""


def build(layout: Layout, account: str) -> None:
    """Make the copy beside the one in use, and try it."""
    copy, prefix = layout.new_program, Path(sys.base_prefix).resolve()
    shutil.rmtree(copy, ignore_errors=True)
    (copy / "bin").mkdir(parents=True)
    _provide_python(copy, prefix, layout)
    _copy_packages(copy / "lib" / _VERSION / "site-packages")
    for file in copy.rglob("*"):
        if not file.is_symlink() and file.is_file() and file.suffix not in (".py", ".pyc") and elf.is_elf(file):
            elf.rewrite_search_path(file, partial(_safe_folder, file=file, prefix=prefix, copy=copy))

    places = {"state": layout.state, "launcher": layout.launcher, "python": layout.program / PYTHON, "account": account}
    quoted = {name: shlex.quote(str(place)) for name, place in places.items()}
    launcher = copy / layout.launcher.relative_to(layout.program)
    launcher.write_text(_LAUNCHER.format(variable=LAUNCHER_VARIABLE, **quoted))
    launcher.chmod(0o755)
    system.run(copy / PYTHON, "-I", "-c", "import sayso_bot.server.serving, sayso_bot.cli.service.steps")


def _provide_python(copy: Path, prefix: Path, layout: Layout) -> None:
    """The system's Python is used where it is, so that its updates reach the gate. Any other is copied."""
    python, stdlib = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib")).resolve()
    if python.is_relative_to(sys.prefix) and sys.prefix != sys.base_prefix:  # a virtual environment of copies
        python = (prefix / "bin" / _VERSION).resolve()
    if (loader := elf.loader(python)) and not _is_roots_alone(loader):
        raise Failure(f"{python} is started by {loader}, which is not root's alone. Install Sayso with another Python.")
    if _is_roots_alone(python) and _is_roots_alone(stdlib) and not python.is_relative_to(layout.program):
        (copy / PYTHON).symlink_to(python)
        (copy / "pyvenv.cfg").write_text(f"home = {python.parent}\ninclude-system-site-packages = false\n")
        return
    _copy_file(python, copy / PYTHON)
    _copy_tree(stdlib, copy / stdlib.relative_to(prefix), _UNUSED_IN_STDLIB)
    for library in stdlib.parent.glob("*.so*"):
        if library.is_file():
            _copy_file(library, copy / library.relative_to(prefix))


def _copy_packages(site: Path) -> None:
    """Sayso's own are taken from where they were imported, since an editable install only points at them."""
    for name in _OWN_PACKAGES:
        _copy_tree(Path(import_module(name).__path__[0]), site / name)
    for package in _needed_packages():
        for file in package.files or ():
            source = Path(str(package.locate_file(file)))
            is_wanted = file.parts[0] not in ("..", "/", *_OWN_PACKAGES) and file.suffix != ".pth"
            if is_wanted and source.is_file():
                _copy_file(source, site / file)


def _needed_packages() -> list[Distribution]:
    """With OpenTelemetry if it is installed, since the configuration may come to need it."""
    try:
        return _with_requirements("sayso", "otel")
    except PackageNotFoundError:
        return _with_requirements("sayso")


def _with_requirements(name: str, *extras: str) -> list[Distribution]:
    seen: set[tuple[str, str]] = set()
    waiting = [(name, extra) for extra in ("", *extras)]
    while waiting:
        package, extra = wanted = waiting.pop()
        if wanted not in seen:
            seen.add(wanted)
            for needed in map(Requirement, distribution(package).requires or ()):
                if not needed.marker or needed.marker.evaluate({"extra": extra}):
                    waiting += [(canonicalize_name(needed.name), one) for one in ("", *needed.extras)]
    return [distribution(package) for package in {package for package, _ in seen}]


def _copy_tree(source: Path, target: Path, unused: tuple[str, ...] = ()) -> None:
    """Links are followed, so that none leads out of the copy."""
    ignored = shutil.ignore_patterns(*unused)
    for folder, folders, names in os.walk(source, followlinks=True):
        folders[:] = set(folders) - ignored(folder, folders)
        for file in (Path(folder, name) for name in set(names) - ignored(folder, names)):
            if file.is_file():
                _copy_file(file, target / file.relative_to(source))


def _copy_file(source: Path, target: Path) -> None:
    """Neither the mode nor an ACL comes along. The time does, which keeps compiled modules valid."""
    status = source.stat()
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755 if status.st_mode & stat.S_IXUSR else 0o644)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _safe_folder(folder: str, *, file: Path, prefix: Path, copy: Path) -> str | None:
    """What may stand for a folder in which `file` looks for libraries."""
    if folder.startswith(("$ORIGIN", "${ORIGIN}")):
        return folder
    if not folder.startswith("/"):
        return None
    if _is_roots_alone(Path(folder)):
        return folder
    if (real := Path(folder).resolve()).is_relative_to(prefix):
        return f"$ORIGIN/{os.path.relpath(copy / real.relative_to(prefix), file.parent)}"
    return None


def _is_roots_alone(path: Path) -> bool:
    """Whether the service can reach it, and only root can change it."""
    real = path.resolve()
    if not real.exists() or any(map(real.is_relative_to, _HIDDEN_BY_THE_UNIT)):
        return False
    return all(is_closed(one) and one.stat().st_mode & stat.S_IROTH for one in (real, *real.parents, *path.parents))
