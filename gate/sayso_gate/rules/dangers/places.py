"""Whether a path is outside the project, as far as its text shows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sayso.secret_paths import is_within
from sayso_gate.model.action import Action
from sayso_gate.model.danger import Danger
from sayso_gate.rules.policy.paths import resolve, usable_workspace

_HOME_VARIABLE = re.compile(r"\A\$(?:HOME\b|\{HOME\})")
_HOME_FOLDER = re.compile(r"/(?:home|Users)/[^/]+|/root(?![^/])")
_NO_FILE = re.compile(r"/dev/(?:null|zero|u?random|std(?:in|out|err)|tty|fd/[0-9]+)")
_SCRATCH = re.compile(r"(?:/private|/var)?/tmp/[^*]")
_LONGEST_FOLDER = 1024  # each path costs its folder's length, so a chain of `cd`s must not grow freely


@dataclass(frozen=True, slots=True)
class Place:
    """Where a command stands."""

    project: str | None
    folder: str | None  # none if it cannot be known

    @classmethod
    def of(cls, action: Action) -> "Place":
        project = usable_workspace((action.workspace or "")[:_LONGEST_FOLDER])
        cwd = action.args.get("cwd")
        return cls(project, project).moved_to(cwd if isinstance(cwd, str) else ".")

    def moved_to(self, path: str) -> "Place":
        folder = self._resolved(path)
        return replace(self, folder=folder if folder and len(folder) <= _LONGEST_FOLDER else None)

    def dangers(self, touching: Danger, paths: Sequence[str]) -> Iterator[Danger]:
        """A deletion counts wherever it is. Reading and writing count only outside, and not in scratch files."""
        outside = [path for path in map(self._resolved, paths) if path and self._is_outside(path)]
        if touching is Danger.DELETES_FILES:
            yield Danger.DELETES_OUTSIDE if outside else touching
        elif not all(map(_SCRATCH.match, outside)):
            yield touching

    def _is_outside(self, path: str) -> bool:
        return self.project is not None and not is_within(path, self.project) and not _NO_FILE.fullmatch(path)

    def _resolved(self, path: str) -> str | None:
        path = _HOME_VARIABLE.sub("~", path)
        if path.partition("/")[0] == "~" and (home := _HOME_FOLDER.match(self.project or "")):
            path = home[0] + path[1:]
        is_known = path.startswith(("/", "~")) or (self.folder and not path.startswith(("$", "`")))
        return resolve(path, self.folder) if is_known else None
