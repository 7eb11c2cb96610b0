"""Which files a search leaves out, so that the client need not ask about a secret that it will never open."""

import re
from collections.abc import Sequence

from sayso_gate.model.action import Action
from sayso_gate.model.disk_checks import FileFilter

Option = tuple[str, str | None]  # with its value, if it has one

_READS_IGNORED = re.compile(r"-u|--unrestricted|--no-ignore.*|--ignore-file.*|--no-index|--no-exclude-standard")
_NAME_GLOB = re.compile(r"(?:[\w.*/-]*/)?(?P<start>\*?[\w.-]*)(?:\{(?P<endings>[\w.-]+(?:,[\w.-]+)+)\})?", re.ASCII)


def filter_of_command(name: str, options: Sequence[Option]) -> FileFilter:
    def values(*names: str) -> list[str]:
        return [value or "" for option, value in options if option in names]

    if name == "grep":  # after an `--exclude`, GNU's also reads the files that no `--include` names
        return FileFilter() if values("--exclude", "--exclude-from") else _filter(values("--include"))
    if name in ("rg", "git grep") and not any(_READS_IGNORED.fullmatch(option) for option, _ in options):
        return _filter([glob for glob in values("-g", "--glob", "--iglob") if glob[:1] != "!"], skips_ignored=True)
    return FileFilter()


def filter_of_tool(action: Action) -> FileFilter:
    """A `read_file` that says `skips_ignored` searches as `rg` does."""
    args = action.args
    globs = [args["glob"]] if args.get("glob") else []
    is_like_rg = action.tool == "read_file" and args.get("skips_ignored") is True and not args.get("no_ignore")
    return _filter(globs, skips_ignored=True) if is_like_rg else FileFilter()


def _filter(globs: Sequence[object], *, skips_ignored: bool = False) -> FileFilter:
    """Programs differ on all but the plainest globs, so any other is taken to match every file."""
    names: list[str] = []
    for glob in globs:
        plain = _NAME_GLOB.fullmatch(glob) if isinstance(glob, str) else None
        if not plain or not (plain["start"].strip("*") or plain["endings"]):
            return FileFilter()
        names += (f"{plain['start']}{ending}".lower() for ending in (plain["endings"] or "").split(","))
    return FileFilter(tuple(names), skips_ignored)
