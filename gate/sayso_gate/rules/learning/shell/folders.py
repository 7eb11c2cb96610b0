"""Follows `cd` along a line. Any command may fail, so the shell could be in one of several folders."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.programs import Word
from sayso_gate.rules.policy.paths import resolve

_MOST_FOLDERS = 16


@dataclass(slots=True)
class Whereabouts:
    """Where the shell may be if what it has run so far succeeded, and where if that failed."""

    succeeded: frozenset[str]
    failed: frozenset[str] = frozenset()
    current: frozenset[str] = frozenset()  # where the command in hand may start

    def begin(self, after: str) -> list[str]:
        """The folders in which a command may run that follows the operator `after`."""
        nowhere: frozenset[str] = frozenset()
        if after == "&&":
            self.current, self.succeeded = self.succeeded, nowhere
        elif after == "||":
            self.current, self.failed = self.failed, nowhere
        elif after == ";":
            self.current, self.succeeded, self.failed = self.succeeded | self.failed, nowhere, nowhere
        if len(self.current) > _MOST_FOLDERS:
            raise Unlearnable("it changes folder too often to follow")
        self.failed |= self.current
        return sorted(self.current)

    def stay(self) -> None:
        self.succeeded |= self.current

    def move(self, target: str) -> None:
        # `cd link/..` goes by the text, but where that leads nowhere it follows the link.
        joined = {posixpath.join(folder, target) for folder in self.current}
        self.succeeded |= {resolve(path, None) for path in joined} | {path for path in joined if "/.." in path}


def target_of_cd(operands: Sequence[Word]) -> Word:
    """Refuses `cd`, `cd -` and their kin, which go where the line does not say."""
    if len(operands) != 1 or operands[0].is_glob or operands[0].text[:1] in ("", "-", "+"):
        raise Unlearnable("it changes to a folder that it does not name")
    return operands[0]
