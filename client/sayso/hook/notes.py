"""What one event of a call leaves for the next: each is a process of its own, and not all of them carry the call's id.

A note only points at a request. The gate decides what that request allows, so a forged note lets nothing run.
"""

import json
import os
from contextlib import suppress
from time import time
from typing import NamedTuple

from sayso.digest import digest_of
from sayso.home import home_folder
from sayso.records import Json

_KEPT_SECONDS = 7 * 86400


class Note(NamedTuple):
    request: str
    call_id: str | None = None
    waiter: str | None = None  # while a hook still waits for it
    message: str | None = None  # that the model has not heard yet

    @property
    def name(self) -> str:
        """Equal calls share a request while they wait, and each keeps a note of its own."""
        return _short_hash([self.request, self.waiter])


class Notes:
    """Those of one agent or subagent, about one call or else about all. A disk that fails only loses them."""

    def __init__(self, event: Json, call: object = None) -> None:
        self._hooks = os.path.join(home_folder(), "hooks")
        self._folder = os.path.join(self._hooks, "calls", _short_hash([event.get("session_id"), event.get("agent_id")]))
        self._call = "" if call is None else _short_hash(call)

    def read(self) -> list[Note]:
        """The newest first."""
        notes = []
        for path in self._files():
            with suppress(OSError, ValueError, TypeError), open(path, "rb") as file:
                if isinstance((note := Note(*json.load(file))).request, str):
                    notes.append(note)
        return sorted(notes, key=lambda note: note.request, reverse=True)

    def write(self, note: Note) -> None:
        with suppress(OSError):
            if not os.path.exists(self._folder):
                os.makedirs(self._hooks, mode=0o700, exist_ok=True)
                os.makedirs(self._folder, mode=0o700, exist_ok=True)
                _remove_old_runs(os.path.dirname(self._folder))
            with open(os.path.join(self._folder, f"{self._call}.{note.name}"), "w") as file:
                file.write(json.dumps(note))

    def remove(self, note: Note) -> None:
        for path in self._files(ending=f".{note.name}"):
            with suppress(OSError):
                os.unlink(path)

    def _files(self, ending: str = "") -> list[str]:
        try:
            names = os.listdir(self._folder)
        except OSError:
            return []
        return [f"{self._folder}/{name}" for name in names if name.startswith(self._call) and name.endswith(ending)]


def _remove_old_runs(calls: str) -> None:
    for run in os.scandir(calls):
        with suppress(OSError):
            if run.stat().st_mtime < time() - _KEPT_SECONDS:
                import shutil  # Slow to import, and seldom needed.

                shutil.rmtree(run)


def _short_hash(value: object) -> str:
    return digest_of(json.dumps(value, sort_keys=True).encode())[-24:]
