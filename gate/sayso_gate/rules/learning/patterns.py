"""The patterns that can be learned, and what each takes to unlock."""

from enum import StrEnum
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.model.disk_checks import DiskChecks


class Family(StrEnum):
    READ = "read"
    SHELL_READER = "shell_reader"
    ALL_SHELL_READERS = "all_shell_readers"
    FILE_WRITE = "file_write"
    SHELL_WRITE = "shell_write"  # a small local write, or a prefix that the operator opted in
    TEST_RUNNER = "test_runner"  # can only be granted
    REVERSIBLE_WRITE = "reversible_write"
    UNDECLARED = "undeclared"  # can only be granted, once it has been approved often enough
    COMMAND = "command"  # any other command of no dangerous kind; can only be granted
    NEW_BRANCH = "new_branch"
    ANNOTATED_READ = "annotated_read"  # an undeclared tool that a trusted requester calls read-only
    PROJECT = "project"  # holds the grants of "Trust this project", and no decisions
    NEVER = "never"  # a command that always asks; its decisions are only counted


class Threshold(Struct, frozen=True):
    decisions: int
    rate: float
    exclusive: bool = False  # the rate must be passed, not merely reached

    def accepts(self, rate: float) -> bool:
        return rate > self.rate if self.exclusive else rate >= self.rate

    def __str__(self) -> str:
        return f"{self.decisions} approvals, at a rate {'above' if self.exclusive else 'of at least'} {self.rate:.0%}"


THRESHOLDS = dict.fromkeys(Family, Threshold(10, 0.9)) | {
    Family.READ: Threshold(3, 0.9),
    Family.SHELL_READER: Threshold(3, 0.9),
    Family.ALL_SHELL_READERS: Threshold(10, 0.9),
    Family.FILE_WRITE: Threshold(5, 0.85),
    Family.SHELL_WRITE: Threshold(10, 0.9),
    Family.REVERSIBLE_WRITE: Threshold(5, 0.8, exclusive=True),
    Family.UNDECLARED: Threshold(5, 0.9),
}
COMMANDS = frozenset(
    {Family.SHELL_READER, Family.SHELL_WRITE, Family.TEST_RUNNER, Family.COMMAND, Family.NEW_BRANCH, Family.NEVER}
)
ONLY_BY_STANDING_GRANT = frozenset({Family.COMMAND, Family.NEW_BRANCH, Family.ANNOTATED_READ, Family.PROJECT})
ONLY_BY_GRANT = ONLY_BY_STANDING_GRANT | {Family.TEST_RUNNER, Family.UNDECLARED}
NOT_BY_APPROVALS = ONLY_BY_GRANT | {Family.NEVER}


class Pattern(Struct, frozen=True):
    family: Family
    name: str  # for people; never an argument's value
    identity: str = ""  # what else must be equal, such as the exact arguments; stored only inside a keyed hash
    grant: "StandingGrant | None" = None  # that would cover it

    def under(self, grant: "StandingGrant") -> "Pattern":
        return replace(self, grant=grant)

    @property
    def switch_names(self) -> tuple[str, ...]:
        """What "always ask" may call it. A command also goes by its first words: `git` covers `git status`."""
        if self.family not in COMMANDS:
            return (self.name,)
        starts = accumulate(self.name.split(), "{} {}".format)
        return (*starts, ALL_SHELL_READERS.name) if self.family is Family.SHELL_READER else tuple(starts)


class StandingGrant(Struct, frozen=True):
    """What a reviewer must have granted: the project, a command or a tool."""

    on: Pattern
    flags: tuple[str, ...] = ()  # and variables, which the granted card must have shown
    runs_code: bool = False  # that the agent can edit


ALL_SHELL_READERS = Pattern(Family.ALL_SHELL_READERS, "every known shell reader")
TRUSTED_WRITES = frozenset({"mkdir", "git add"})
TRUST = StandingGrant(Pattern(Family.PROJECT, "everyday work in this project"))


class Coverage(Struct, frozen=True):
    """The patterns that together cover all of an action."""

    patterns: tuple[Pattern, ...]
    paths: tuple[str, ...] = ()  # absolute paths, as the program will meet them, whose text passed
    globs: tuple[str, ...] = ()  # likewise, with `*`, `?` and `[…]` still to be expanded
    checks: DiskChecks = DiskChecks()
    needs_checks: bool = False  # it passes only for a requester that says it makes them
    leaves_sandbox: bool = False  # so that only a standing grant lets it pass
    acts_as: tuple[str, ...] = ()  # other tools, whose "always ask" binds it too


class Unlearnable(Exception):
    """An action that always asks. The text is a short, fixed phrase that holds none of the request's."""

    counted: tuple[Pattern, ...] = ()  # of a shell line: its harmless readers, and the parts that always ask
