"""What root asks of the machine: accounts, and systemd."""

import os
import pwd
import shutil
import subprocess
import time
from importlib.resources import files
from pathlib import Path

from sayso.home import URL_FILE
from sayso_bot.cli.service.layout import UNIT, Layout
from sayso_bot.cli.service.offer import install_command
from sayso_bot.cli.terminal import Failure

START_SECONDS = 600  # a start may have to migrate a large database
_POLL_SECONDS = 0.2
_NO_LOGIN = ("nologin", "false")


def require_root_and_systemd(verb: str) -> None:
    if not shutil.which("systemctl") or not _succeeds("systemctl", "show", "--property=Version"):
        raise Failure("The service needs systemd, which is not running on this machine. Nothing was changed.")
    if os.geteuid() != 0:
        command = install_command(None) if verb == "install" else f"sudo {Layout(Path('/')).launcher} service {verb}"
        raise Failure(f"This needs root. Nothing was changed. Run: {command}")


def find_account(name: str) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        return None


def can_log_in(account: pwd.struct_passwd) -> bool:
    return Path(account.pw_shell).name not in _NO_LOGIN


def add_account(name: str, home: Path) -> None:
    if not find_account(name):
        options = ["--system", "--user-group", "--no-create-home", "--shell", "/usr/sbin/nologin"]
        run("useradd", *options, "--home-dir", home, name)


def remove_account(name: str) -> None:
    if find_account(name):
        run("userdel", name)


def unit_text(layout: Layout, account: str) -> str:
    """The shipped unit, with the configuration beside the database, where the operator's commands can edit it."""
    text = files(__package__).joinpath(UNIT).read_text()
    for shipped, ours in {
        "User=sayso": f"User={account}",
        "Group=sayso": f"Group={pwd.getpwnam(account).pw_gid}",
        "=/var/lib/sayso": f"={layout.state}",
        "=/opt/sayso": f"={layout.program}",
        " /etc/sayso": f" {layout.state}",
    }.items():
        text = text.replace(shipped, ours)
    return "# Written by `sayso service install`. Put your own settings in `systemctl edit sayso`.\n" + text


def write_unit(layout: Layout, account: str) -> None:
    layout.unit.parent.mkdir(parents=True, exist_ok=True)
    layout.unit.write_text(unit_text(layout, account))
    run("systemctl", "daemon-reload")


def remove_unit(layout: Layout) -> None:
    if layout.unit.exists():
        stop(layout)
        run("systemctl", "disable", UNIT)
        layout.unit.unlink()
        run("systemctl", "daemon-reload")


def start(layout: Layout) -> None:
    """Returns once the gate serves. Its own file says so, since anyone could answer on its port."""
    announced = layout.state / URL_FILE
    announced.unlink(missing_ok=True)
    run("systemctl", "start", UNIT)
    deadline = time.monotonic() + START_SECONDS
    while not announced.exists():
        if not _succeeds("systemctl", "is-active", UNIT) or time.monotonic() > deadline:
            raise Failure("The gate did not start. `sudo journalctl --unit sayso` says why.")
        time.sleep(_POLL_SECONDS)


def stop(layout: Layout) -> None:
    if layout.unit.exists():
        run("systemctl", "stop", UNIT)


def enable() -> None:
    run("systemctl", "enable", UNIT)


def run(*command: str | Path) -> None:
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if ended.returncode != 0:
        raise Failure(f"`{' '.join(map(str, command))}` failed: {ended.stderr.strip()}")


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
