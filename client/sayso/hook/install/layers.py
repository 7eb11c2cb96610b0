"""A host's settings files, of which each overrides those before it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sayso.hook.install import settings_file


class Layers:
    def __init__(self, files: Iterable[Path]) -> None:
        self._settings = {file: settings_file.read(file) for file in files}

    def values(self, *keys: str) -> list[Any]:
        return list(self._found(keys).values())

    def value(self, *keys: str) -> Any:
        return next(reversed(self.values(*keys)), None)

    def source_of(self, value: object, *keys: str) -> Path | None:
        """The file that has the last word on the setting, if it gives it this value."""
        return list(self._found(keys))[-1] if self.value(*keys) == value else None

    def _found(self, keys: tuple[str, ...]) -> dict[Path, Any]:
        found = {file: value_at(settings, *keys) for file, settings in self._settings.items()}
        return {file: value for file, value in found.items() if value is not None}


def value_at(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings
