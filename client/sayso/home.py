"""Where a local gate keeps its state, and the files there through which clients find it."""

import os
from pathlib import Path

URL_FILE = "url"
REQUESTER_KEY_FILE = "requester.key"
SERVICE_FILE = "service"  # there once the gate has moved to an account of its own; it names that gate's `sayso`


def home(user_folder: Path | None = None) -> Path:
    if chosen := os.environ.get("SAYSO_HOME"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_STATE_HOME") or (user_folder or Path.home()) / ".local" / "state") / "sayso"
