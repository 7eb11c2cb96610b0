"""Gemini CLI changes a path after the hook has seen it. This works out the path that it will use."""

import os
import re
from contextlib import suppress

_NOT_SEARCHED = (".git", "node_modules")
_SYSTEM_SETTINGS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
_SETTINGS_VARIABLES = ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH")


def path_used(host_tool: str, path: str, cwd: str) -> str:
    """Raises `ValueError` where the host could take the path in two ways."""
    plain = _unquoted(path.removeprefix("@").removeprefix("file://"))
    if plain != path:
        changes_again = plain.startswith("@") or _unquoted(plain) != plain or plain != plain.strip()
        is_also_literal = path.startswith("@") and (
            path.startswith("@/") or os.path.lexists(os.path.join(cwd, path.partition("/")[0]))
        )
        if changes_again or is_also_literal or host_tool == "run_shell_command":
            raise ValueError(f"the path {path!r} can be read in two ways; give it in full, with no `@` or `%` escape")
    if "\0" in plain:
        raise ValueError("a path holds a NUL character")
    if host_tool == "replace" and not os.path.lexists(os.path.join(cwd, plain)) and not plain.startswith(("/", "~")):
        return _found_in_project(plain, cwd)
    return plain


def searches_ignored_files(cwd: str) -> bool:
    """Whether any of its settings may have told its search to disregard `.gitignore`."""
    from pathlib import Path  # Slow to import, and only a search needs it.

    folders = (os.environ.get("GEMINI_CLI_HOME") or Path.home(), os.environ.get("GEMINI_PROJECT_DIR") or cwd)
    files = [Path(folder, ".gemini/settings.json") for folder in folders]
    files += (file for folder in _SYSTEM_SETTINGS for file in Path(folder).glob("*.json"))
    files += (Path(os.environ[name]) for name in _SETTINGS_VARIABLES if name in os.environ)
    for file in files:
        with suppress(OSError):
            if file.is_file() and re.search(rb'"respectGitIgnore"(?!\s*:\s*true)', file.read_bytes()):
                return True
    return False


def _unquoted(path: str) -> str:
    if "%" not in path:
        return path
    from urllib.parse import unquote  # Slow to import.

    return unquote(path)


def _found_in_project(path: str, cwd: str) -> str:
    """The one file whose path ends like this, else the path itself, which is then created."""
    from sayso.disk import MOST_ENTRIES  # Slow to import, and few calls need it.

    name, entries = path.rpartition("/")[2], 0
    found: list[str] = []
    for folder, inner, files in os.walk(cwd):
        inner[:] = [step for step in inner if step not in _NOT_SEARCHED]
        entries += len(inner) + len(files)
        if name in files and (file := os.path.join(folder, name)).endswith(os.path.normpath(path)):
            found.append(file)
        if len(found) > 1 or entries > MOST_ENTRIES:
            raise ValueError(f"there is no {path!r} here, and it could mean several files; give its full path")
    return found[0] if found else path
