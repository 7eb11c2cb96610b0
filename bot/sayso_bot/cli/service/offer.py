"""What other commands say about the service."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from sayso.home import SERVICE_FILE, home
from sayso_bot.cli.terminal import Failure

LAUNCHER_VARIABLE = "SAYSO_SERVICE_LAUNCHER"


def own_launcher() -> str | None:
    """The service's `sayso`, if this very command runs through it."""
    return os.environ.get(LAUNCHER_VARIABLE)


def moved_to() -> str | None:
    """The service's `sayso`, if the gate of this SAYSO_HOME has moved there."""
    try:
        return (home() / SERVICE_FILE).read_text(errors="replace").strip()
    except OSError:
        return None


def refuse_if_moved() -> None:
    """For a command that needs the gate's files, or would make new ones in their place."""
    if launcher := moved_to():
        raise Failure(
            "The gate runs as a service, and this account cannot use its files. "
            f"Run this command with `sudo {launcher}` in place of `sayso`. "
            "To start or stop the gate, use `sudo systemctl start sayso` or `stop`."
        )


def install_command(config_path: Path | None) -> str:
    """In full, since sudo keeps neither PATH nor the variables that say where SAYSO_HOME is."""
    words = ["sudo", str(Path(sys.executable).with_name("sayso")), "service", "install"]
    if os.environ.get("SAYSO_HOME") or os.environ.get("XDG_STATE_HOME"):
        words += ["--home", str(home().absolute())]
    if config_path and config_path.parent != home():
        words += ["--config", str(config_path.absolute())]
    return shlex.join(words)


def offer(config_path: Path) -> str | None:
    if own_launcher() or not shutil.which("systemctl"):
        return None
    return (
        "An agent under your account can read the gate's keys, and approve itself. To prevent that, run the gate as a\n"
        f"service under an account of its own, in place of `sayso serve`:\n\n    {install_command(config_path)}\n"
    )
