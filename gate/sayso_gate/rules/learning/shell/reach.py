"""Checks the paths and globs that a line reaches, and lists them for the client, which can see the disk."""

import glob
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from sayso.secret_paths import is_secret
from sayso_gate.model.disk_checks import DiskChecks, FileFilter, GitRead
from sayso_gate.rules.learning.patterns import Coverage, Pattern, Unlearnable
from sayso_gate.rules.learning.shell.git_contents import GitContents
from sayso_gate.rules.learning.shell.programs import Word
from sayso_gate.rules.policy.paths import path_risk, resolve, write_risk
from sayso_gate.rules.policy.touched import folder_above_wildcards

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
    written: dict[str, None] = field(default_factory=dict)
    git: dict[GitRead, None] = field(default_factory=dict)
    filters: dict[str, FileFilter] = field(default_factory=dict)
    reads_unnamed_history: bool = False
    _passed: set[tuple[Word, str, bool]] = field(default_factory=set)

    def add(
        self, word: Word, folders: Iterable[str], *, searched: FileFilter | None = None, only_read: bool = False
    ) -> None:
        """`word` as seen from each of `folders`; if `searched`, also all that lies beneath it."""
        for folder in folders:
            self._check(word, folder, only_read)
            # Joined but not normalised: after a link, `..` leads somewhere else than its text suggests.
            if not word.is_glob:
                self.paths[posixpath.join(folder, word.text)] = None
            if word.is_glob or searched:
                pattern = posixpath.join(glob.escape(folder), word.text if word.is_glob else glob.escape(word.text))
                if word.is_glob:  # to the client a final `**` means a search, which unlike the shell follows no link
                    self.globs[f"{pattern}/*" if pattern.endswith("/**") else pattern] = None
                if searched:
                    self._add_search(posixpath.join(pattern.removesuffix("/."), "**"), searched)

    def add_written(self, word: Word, folders: Iterable[str]) -> None:
        for folder in folders:
            path = posixpath.join(folder, word.text)
            if risk := write_risk(path, self.workspace):
                raise Unlearnable(risk.lower())
            self.written[path] = None

    def add_git(self, contents: GitContents, folders: Iterable[str]) -> None:
        for folder in folders:
            start = posixpath.join(folder, contents.folder) if contents.folder else folder
            self.git[GitRead(start, contents.shows, contents.revisions, contents.paths)] = None
            named = {resolve(path, folder) for path in contents.named}
            is_limited = named and resolve(start, None) not in named and all(map(self._is_a_part, named))
            is_unnamed = contents.names_a_hash if contents.shows == "objects" else contents.is_of_the_past
            self.reads_unnamed_history |= is_unnamed and not is_limited

    def coverage(self, patterns: Iterable[Pattern]) -> Coverage:
        checks = DiskChecks(written=tuple(self.written), git=tuple(self.git), filters=dict(self.filters))
        return Coverage(
            tuple(dict.fromkeys(patterns)), tuple(self.paths), tuple(self.globs), checks, self.reads_unnamed_history
        )

    def _add_search(self, beneath: str, file_filter: FileFilter) -> None:
        """Two searches of one folder that differ are taken to read all of it."""
        if file_filter != FileFilter() and beneath not in self.globs:
            self.filters[beneath] = file_filter
        elif self.filters.get(beneath) != file_filter:
            self.filters.pop(beneath, None)
        self.globs[beneath] = None

    def _is_a_part(self, path: str) -> bool:
        return folder_above_wildcards(path) != self.workspace

    def _check(self, word: Word, folder: str, only_read: bool) -> None:
        if (word, folder, only_read) in self._passed:
            return
        if len(self._passed) >= _MOST_PATHS:
            raise Unlearnable("it names too many paths to judge")
        if risk := path_risk(word.text, self.workspace, folder, only_read=only_read):
            raise Unlearnable(risk.lower())
        if word.is_glob:
            _check_glob(word.text, self.workspace)
        self._passed.add((word, folder, only_read))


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
