"""The files here that a tool call may be about. Only the gate knows `path_arg`, so any argument may name one."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from sayso.records import Json

_LONGEST_PATH = 4096
_FILE_URI = re.compile(r"file:(?://(?:localhost(?=/))?)?(.+)", re.IGNORECASE)
_PATH_NAME = re.compile(r"path|file|source|dest|target", re.IGNORECASE)


def folders_of(command: Sequence[str]) -> tuple[str, ...]:
    """Where a server may look for a relative path: its current folder, or one that its command line names."""
    named = (os.path.expanduser(word.rpartition("=")[2]) for word in command[1:])  # noqa: PTH111
    return tuple(dict.fromkeys([str(Path.cwd()), *filter(os.path.isdir, named)]))


def paths_in(args: Json, folders: Sequence[str]) -> dict[str, str]:
    """Each place that an argument may stand for, under a name for the card."""
    found: dict[str, str] = {}
    for name, text in args.items():
        if not (isinstance(text, str) and 0 < len(text) <= _LONGEST_PATH and "\n" not in text):
            continue
        named = unquote(uri[1]) if (uri := _FILE_URI.fullmatch(text)) else text
        path = os.path.expanduser(named) if "\0" not in named else ""  # noqa: PTH111
        places = dict.fromkeys(os.path.join(folder, path) for folder in folders)  # noqa: PTH118
        if _PATH_NAME.search(name) or {"/", "."} & set(path) or any(map(os.path.isfile, places)):
            found |= {name if number == 1 else f"{name} ({number})": place for number, place in enumerate(places, 1)}
    return found
