"""Checks the paths and globs that a line reaches, and lists them for the client, which can see the disk."""

import glob
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from sayso.secret_paths import is_secret
from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.programs import Word
from sayso_gate.rules.policy.paths import path_risk

_MOST_PATHS = 200
_WILDCARD = re.compile(r"[*?]|\[[^]]*\]")
_EVERY_FILE_OF_A_KIND = re.compile(r"\*+(?:\.\w+)?")
_SECRET_ENDINGS = ("env", "pem", "key", "p12", "pfx", "jks", "keystore", "kdbx", "ppk", "gpg", "tfstate", "tfvars")
_SECRET_STEMS = ("secret", "secrets", "credentials", "password", "passwords", "token", "api_key", "service-account")
_TYPICAL_SECRETS = (
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "authorized_keys", "shadow", "passwd", "htpasswd", "kubeconfig"),
    "sayso.toml",
    *(stem + ending for stem in _SECRET_STEMS for ending in ("", ".json", ".yaml", ".yml", ".txt")),
)


@dataclass(slots=True)
class Reach:
    workspace: str
    paths: dict[str, None] = field(default_factory=dict)  # sets that keep their order
    globs: dict[str, None] = field(default_factory=dict)
    _passed: set[tuple[Word, str]] = field(default_factory=set)

    def add(self, word: Word, folders: Iterable[str], *, searched: bool = False) -> None:
        """`word` as seen from each of `folders`; if `searched`, also all that lies beneath it."""
        for folder in folders:
            self._check(word, folder)
            # Joined but not normalised: after a link, `..` leads somewhere else than its text suggests.
            if not word.is_glob:
                self.paths[posixpath.join(folder, word.text)] = None
            if word.is_glob or searched:
                pattern = posixpath.join(glob.escape(folder), word.text if word.is_glob else glob.escape(word.text))
                if word.is_glob:  # to the client a final `**` means a search, which unlike the shell follows no link
                    self.globs[f"{pattern}/*" if pattern.endswith("/**") else pattern] = None
                if searched:
                    self.globs[posixpath.join(pattern.removesuffix("/."), "**")] = None

    def _check(self, word: Word, folder: str) -> None:
        if (word, folder) in self._passed:
            return
        if len(self._passed) >= _MOST_PATHS:
            raise Unlearnable("it names too many paths to judge")
        if doubt := path_risk(word.text, self.workspace, folder):
            raise Unlearnable(doubt.lower())
        if word.is_glob:
            _check_glob(word.text, self.workspace)
        self._passed.add((word, folder))


def _check_glob(text: str, workspace: str) -> None:
    steps = text.removeprefix(f"{workspace}/").split("/")
    wild = [step for step in steps if _WILDCARD.search(step)]
    if not wild or ".." in steps:  # the workspace's own name is a glob, or `**/..` climbs by an unknown number of steps
        raise Unlearnable("its path may lead outside the workspace")
    if any(map(_aims_at_a_secret, wild)):
        raise Unlearnable("its path is hidden or may hold secrets")


def _aims_at_a_secret(step: str) -> bool:
    """`id_*` and `*.pe?` do. What `*` and `*.json` happen to match, only the client can tell."""
    if _EVERY_FILE_OF_A_KIND.fullmatch(step):
        return False
    step = step.lower()
    ending = step.rpartition(".")[2] if "." in step else step[max(step.rfind("*"), 0) :].removesuffix("*")
    return (
        is_secret(_WILDCARD.sub("", step), dot_names=False)
        or any(fnmatchcase(name, step) for name in _TYPICAL_SECRETS)
        or any(fnmatchcase(name, ending) for name in _SECRET_ENDINGS)
    )
