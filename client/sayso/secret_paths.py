"""Which paths never pass without a person. The gate judges their text; clients judge where their links lead."""

import os
import re
from fnmatch import fnmatchcase
from functools import cache

from sayso.home import home

_SECRET_WORD = re.compile(
    r"""(?:.*[._-])?
        (?:secrets?|credentials?|passwords?|passwd|(?:api|private|secret|access)[_-]?keys?|client[_-]?secrets?
          |service[_-]?account(?:[_-]?keys?)?)
        (?:[._-][^.]*)?(?<!\.py)(?<!\.js)(?<!\.ts)(?<!\.go)(?<!\.rs)(?:\.(?:json|ya?ml|toml|ini|txt|csv|xml|conf|cfg))?
      | (?:.*[._-])?token(?:\.(?:json|txt|pickle))?""",
    re.X | re.S,
)
_COPY_ENDINGS = (".bak", ".backup", ".old", ".orig", ".save", "~")
# Where agents and people keep a repository's worktrees inside it.
WORKTREES = r"/(?:\.claude/|\.gemini/|\.)worktrees(?=/[^/])"
_LONGEST_NAME = 255
_LONGEST_PATH = 4096


class _Names:
    """A list in `names/`. It is matched without a regular expression, which the hook would compile at every call."""

    def __init__(self, file: str) -> None:
        with open(os.path.join(os.path.dirname(__file__), "names", file), encoding="utf-8") as lines:  # noqa: PTH118, PTH120, PTH123
            words = [word for line in lines for word in line.partition("#")[0].split()]
        self._exact = frozenset(word for word in words if "*" not in word)
        self._starts = tuple(word[:-1] for word in words if word.find("*") == len(word) - 1)
        self._ends = tuple(word[1:] for word in words if word.rfind("*") == 0)
        self._others = [(max(word.split("*"), key=len), word) for word in words if _is_complex(word)]

    def __contains__(self, name: str) -> bool:
        return (
            name in self._exact
            or name.startswith(self._starts)
            or name.endswith(self._ends)
            or any(part in name and fnmatchcase(name, word) for part, word in self._others)
        )


def _is_complex(word: str) -> bool:
    return "*" in word[1:-1] or word.count("*") > 1


_names = cache(_Names)


def is_secret(path: str, *, dot_names: bool = True) -> bool:
    """Whether any step of a path has the name of a secret or, with `dot_names`, is hidden."""
    return len(path) > _LONGEST_PATH or any(
        len(step) > _LONGEST_NAME
        or (dot_names and step.startswith(".") and step not in (".", ".."))
        or _is_secret_name(step)
        or _is_secret_name(step.partition(":")[2] and step.rpartition(":")[2])  # as in `host:file`
        for step in set(path.lower().split("/"))
    )


def is_secret_file(path: str) -> bool:
    """For a file that a call reads without naming it. Hidden folders are no cause, nor is a well-known hidden file."""
    name = path.rpartition("/")[2].lower()
    return is_secret(path, dot_names=False) or (name.startswith(".") and name not in _names("plain_hidden.txt"))


def is_steering(path: str) -> bool:
    """Whether writing there could instruct an agent, or have a tool run code."""
    return len(path) > _LONGEST_PATH or any(step in _names("steering.txt") for step in set(path.lower().split("/")))


def is_within(path: str, folder: str) -> bool:
    """Both must be absolute and normal."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def names_gate_files(path: str) -> bool:
    return is_within(path, str(home().absolute()))


def _is_secret_name(name: str) -> bool:
    if name.endswith(_COPY_ENDINGS) and _is_secret_name(name[:-1] if name[-1] == "~" else name.rpartition(".")[0]):
        return True
    return bool(name) and (name in _names("secret.txt") or _SECRET_WORD.fullmatch(name) is not None)
