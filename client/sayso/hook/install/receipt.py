"""What Sayso keeps for each settings file that has its hook: the hook's options, and a note of what else was added."""

import hashlib
import json
import os
from pathlib import Path

from sayso.home import home
from sayso.hook.install import settings_file
from sayso.records import Json

_SUFFIX = ".receipt"


class Receipt:
    def __init__(self, host: str, settings: Path) -> None:
        digest = hashlib.sha256(os.fsencode(settings.resolve())).hexdigest()[:12]
        self.options_file = _folder() / f"{host}-{digest}.json"
        self._file = self.options_file.with_suffix(_SUFFIX)
        self._saved = settings_file.read(self._file)
        self.added: Json = self._saved.setdefault("added", {})

    def save(self, chosen_file: Path | None) -> None:
        """`chosen_file` is a settings file that is in none of its host's usual places."""
        self._saved |= {"chosen_file": str(chosen_file)} if chosen_file else {}
        self._file.write_text(json.dumps(self._saved) + "\n")

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)
        self.options_file.unlink(missing_ok=True)


def chosen_files(host: str) -> list[Path]:
    receipts = (settings_file.read(file) for file in sorted(_folder().glob(f"{host}-*{_SUFFIX}")))
    return [Path(receipt["chosen_file"]) for receipt in receipts if "chosen_file" in receipt]


def _folder() -> Path:
    return home().absolute() / "hooks"
