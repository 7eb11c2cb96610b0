"""Where a local gate keeps its state, and the files there through which clients find it."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

URL_FILE = "url"
REQUESTER_KEY_FILE = "requester.key"
SERVICE_FILE = "service"  # there once the gate has moved to an account of its own; it names that gate's `sayso`


def home(user_folder: Path | None = None) -> Path:
    from pathlib import Path  # Slow to import, so the hook uses `home_folder`.

    return Path(home_folder(user_folder))


def home_folder(user_folder: Path | None = None) -> str:
    if chosen := os.environ.get("SAYSO_HOME"):
        return _expanded(chosen)
    state = os.environ.get("XDG_STATE_HOME") or os.path.join(user_folder or _expanded("~"), ".local", "state")
    return os.path.join(state, "sayso")


def _expanded(path: str) -> str:
    if (expanded := os.path.expanduser(path)).startswith("~"):
        raise RuntimeError(f"The home folder in {path} is not known.")
    return expanded
