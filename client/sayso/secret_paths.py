"""Which paths never pass without a person. The gate judges their text; clients judge where their links lead."""

import os
import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from sayso.home import home_folder

# Compiling a pattern takes longer than the hook's whole check of a path, so each is used only for names that need it.
_SECRET_STEMS = ("secret", "credential", "passw", "key", "account", "token")  # Each `_SECRET_WORD` holds one.
_SECRET_WORD = r"""(?xs)(?:.*[._-])?
        (?:secrets?|credentials?|passwords?|passwd|(?:api|private|secret|access)[_-]?keys?|client[_-]?secrets?
          |service[_-]?account(?:[_-]?keys?)?)
        (?:[._-][^.]*)?(?<!\.py)(?<!\.js)(?<!\.ts)(?<!\.go)(?<!\.rs)(?:\.(?:json|ya?ml|toml|ini|txt|csv|xml|conf|cfg))?
      | (?:.*[._-])?token(?:\.(?:json|txt|pickle))?"""
_ENV_EXAMPLE = r"\.env(?:\.\w+)?[._-](?:example|sample|template|dist)|\.?(?:example|sample|template)\.env"
_SOURCE_FOLDER = r"(?:\w[\w-]*[_-])?(?:token|password)|password[_-][\w-]+"
_COMPONENT_ENDINGS = (".tsx", ".jsx", ".vue", ".svelte", ".astro", ".css", ".scss", ".less")
_PASSWORD_PAGES = frozenset({"reset", "forgot", "change", "update", "confirm", "recover", "strength", "input"})
_CODE_WORDS = _PASSWORD_PAGES | {
    *("controller", "service", "provider", "handler", "helper", "manager", "mailer", "model", "component", "form"),
    *("field", "validator", "validation", "policy", "hasher", "encoder", "generator", "util", "utils", "spec"),
}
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

    def has_folder(self, name: str) -> bool:
        return f"{name}/" in self._exact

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
    if len(path) > _LONGEST_PATH:
        return True
    *folders, name = steps = path.lower().split("/")
    if max(map(len, steps)) > _LONGEST_NAME or (dot_names and any(map(_is_hidden, steps))):
        return True
    secret_folders = list(filter(_is_secret_step, set(folders)))
    if secret_folders and name in _names("source.txt") and not name.endswith(".md"):  # as in `token/mod.rs`
        secret_folders = [folder for folder in secret_folders if not re.fullmatch(_SOURCE_FOLDER, folder)]
    return bool(secret_folders) or (_is_secret_step(name) and not re.fullmatch(_ENV_EXAMPLE, name))


def is_secret_to_read(path: str) -> bool:
    """For a path that a call names and only reads. Of hidden ones, those that projects commit are no cause."""
    *folders, name = path.lower().rstrip("/").split("/")
    public = _names("public_hidden.txt")
    return (
        is_secret(path, dot_names=False)
        or any(_is_hidden(folder) and not public.has_folder(folder) for folder in folders)
        or (_is_hidden(name) and not (_is_public_file(name) or public.has_folder(name)))
    )


def is_secret_file(path: str) -> bool:
    """For a file that a call reads without naming it. Hidden folders are no cause, nor is a well-known hidden file."""
    name = path.rpartition("/")[2].lower()
    return is_secret(path, dot_names=False) or (
        name.startswith(".") and not (_is_public_file(name) or name in _names("plain_hidden.txt"))
    )


def is_steering(path: str) -> bool:
    """Whether writing there could instruct an agent, or have a tool run code."""
    return len(path) > _LONGEST_PATH or any(step in _names("steering.txt") for step in set(path.lower().split("/")))


def within_worktree(inside: str) -> str:
    """A path from the workspace's root, less the hidden folder that only holds worktrees: their files are ordinary."""
    return re.sub(rf"\A{WORKTREES}", "", inside) if "worktrees" in inside else inside


def is_within(path: str, folder: str) -> bool:
    """Both must be absolute and normal."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def names_gate_files(path: str) -> bool:
    return is_within(path, os.path.abspath(home_folder()))  # noqa: PTH100 - a Path takes several times as long


def _is_hidden(step: str) -> bool:
    return step.startswith(".") and step not in (".", "..")


def _is_public_file(name: str) -> bool:
    return name in _names("public_hidden.txt") or re.fullmatch(_ENV_EXAMPLE, name) is not None


@lru_cache(maxsize=1024)  # A search meets each folder again with every file in it.
def _is_secret_step(step: str) -> bool:
    return _is_secret_name(step) or (":" in step and _is_secret_name(step.rpartition(":")[2]))  # as in `host:file`


def _is_secret_name(name: str) -> bool:
    if name.endswith(_COPY_ENDINGS) and _is_secret_name(name[:-1] if name[-1] == "~" else name.rpartition(".")[0]):
        return True
    has_word = any(stem in name for stem in _SECRET_STEMS) and re.fullmatch(_SECRET_WORD, name) is not None
    return name in _names("secret.txt") or (has_word and not _handles_secrets(name))


def _handles_secrets(name: str) -> bool:
    """`reset-password.tsx` and `passwords_controller.rb` do, whereas `secrets.h` and `passwords.md` may hold some."""
    words = set(re.split(r"[._-]", name))
    if name in _names("source.txt"):
        return name.endswith(_COMPONENT_ENDINGS) or not words.isdisjoint(_CODE_WORDS)
    return len(words) == 2 and words - {"password"} <= _PASSWORD_PAGES
