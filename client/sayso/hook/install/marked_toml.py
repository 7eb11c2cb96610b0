"""Overrides top-level settings in a TOML file. Each changed line is marked, so that it can be put back."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from sayso.hook.install import settings_file

_ADDED = "  # added by `sayso hook install`"
_SET_ASIDE = "# set aside by `sayso hook install`: "


def override(path: Path, settings: Mapping[str, str | None]) -> None:
    """Values are written in TOML. None only sets the key's line aside."""

    def change(text: str) -> str:
        tomllib.loads(text)
        added = [f"{key} = {value}{_ADDED}\n" for key, value in settings.items() if value is not None]
        sets_one = re.compile(rf"""\s*["']?(?:{"|".join(map(re.escape, settings))})["']?\s*=""")
        kept, is_top_level = [], True
        for line in text.splitlines(keepends=True):
            is_top_level = is_top_level and not line.lstrip().startswith("[")
            if not (is_top_level and sets_one.match(line)):
                kept.append(line)
            elif not _is_added(line):
                kept.append(_SET_ASIDE + line)
        changed = "".join([*added, *kept])
        tomllib.loads(changed)
        return changed

    settings_file.update_text(path, change)


def restore(path: Path) -> None:
    def change(text: str) -> str:
        lines = [line for line in text.splitlines(keepends=True) if not _is_added(line)]
        restored = "".join(line.removeprefix(_SET_ASIDE) for line in lines)
        if restored != text:
            tomllib.loads(restored)  # The user may have set the key anew.
        return restored

    settings_file.update_text(path, change)


def _is_added(line: str) -> bool:
    return line.rstrip().endswith(_ADDED)
