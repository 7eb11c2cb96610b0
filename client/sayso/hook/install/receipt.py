"""What Sayso keeps for each settings file that has its hook: the hook's options, and a note of what else was added."""

import hashlib
import json
import os
from pathlib import Path

from sayso.home import home
from sayso.hook.install import settings_file
from sayso.hook.install.entries import add_empty_events, empty_events
from sayso.records import Json

_SUFFIX = ".receipt"


class Receipt:
    def __init__(self, host: str, settings: Path) -> None:
        digest = hashlib.sha256(os.fsencode(settings.resolve())).hexdigest()[:12]
        self._settings = settings
        self.options_file = _folder() / f"{host}-{digest}.json"
        self._file = self.options_file.with_suffix(_SUFFIX)
        self._saved = settings_file.read(self._file)
        self.added: Json = self._saved.setdefault("added", {})
        self._saved.setdefault("was_missing", not settings.exists())
        self._saved.setdefault("empty_events", empty_events(settings_file.read(settings)))

    def save(self, chosen_file: Path | None) -> None:
        """`chosen_file` is a settings file that is in none of its host's usual places."""
        self._saved |= {"chosen_file": str(chosen_file)} if chosen_file else {}
        self._file.write_text(json.dumps(self._saved) + "\n")

    def tidy_settings(self) -> None:
        """Once the hook is out, bring back the empty lists that it went into, and delete a file made only for it."""
        file = self._settings
        if events := self._saved["empty_events"]:
            settings_file.update(file, lambda settings: add_empty_events(settings, events))
        if self._saved["was_missing"] and not file.is_symlink() and not settings_file.read(file):
            file.unlink(missing_ok=True)

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)
        self.options_file.unlink(missing_ok=True)


def chosen_files(host: str) -> list[Path]:
    receipts = (settings_file.read(file) for file in sorted(_folder().glob(f"{host}-*{_SUFFIX}")))
    return [Path(receipt["chosen_file"]) for receipt in receipts if "chosen_file" in receipt]


def _folder() -> Path:
    return home().absolute() / "hooks"
