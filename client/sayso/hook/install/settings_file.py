"""Reads a host's settings, and changes them in one step, keeping the file's link, mode, indent, line ends and BOM."""

import codecs
import json
import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path

from sayso.records import Json

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.S)


def read(path: Path) -> Json:
    """The settings in a TOML file, or a JSON file that may have comments. One that cannot be read has none."""
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix == ".toml":
            return tomllib.loads(text)
        settings = json.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or "", text))
    except (OSError, ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def update(path: Path, change: Callable[[Json], None]) -> bool:
    """`update_text` for a JSON file."""

    def change_text(text: str) -> str:
        try:
            settings = json.loads(text if text.strip() else "{}", object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            raise ValueError(f"it is not plain JSON, without comments or trailing commas ({where})") from None
        if not isinstance(settings, dict):
            raise ValueError("it does not hold a JSON object")
        before = json.dumps(settings)
        change(settings)
        if json.dumps(settings) == before:
            return text
        indent = re.search(r'\n([ \t]+)"', text)
        return json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False, allow_nan=False) + "\n"

    return update_text(path, change_text)


def update_text(path: Path, change: Callable[[str], str]) -> bool:
    """Return whether anything changed. After an OSError or ValueError, the file is as it was."""
    path = Path(os.path.realpath(path))
    saved = path.read_bytes() if path.exists() else b""
    text = saved.decode("utf-8-sig").replace("\r\n", "\n")
    if (written := change(text)) == text:
        return False
    written = written.replace("\n", "\r\n") if b"\r\n" in saved else written
    _replace(path, written.encode("utf-8-sig" if saved.startswith(codecs.BOM_UTF8) else "utf-8"))
    return True


def _without_repeats(pairs: list[tuple[str, object]]) -> Json:
    members: Json = {}
    for name, value in pairs:
        if name in members:
            raise ValueError(f"the key {name!r} stands twice, and one would be lost")
        members[name] = value
    return members


def _replace(path: Path, content: bytes) -> None:
    if path.exists() and not os.access(path, os.W_OK):
        raise ValueError("it is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
