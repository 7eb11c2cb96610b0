"""A shell line's patterns, each under the standing grant that would cover it."""

from msgspec.structs import replace

from sayso_gate.rules.learning.patterns import TRUST, Coverage, Family, Pattern, StandingGrant, Unlearnable
from sayso_gate.rules.learning.shell.grants import Line, Part


def cover_parts(line: Line, *, leaves_sandbox: bool) -> Coverage:
    """Raises `Unlearnable` unless every part can be learned or granted."""
    patterns = tuple(map(_pattern_of, line.parts))
    if line.never:
        refusal = Unlearnable(line.never)
        refusal.counted = tuple(one for one in patterns if one.family in (Family.SHELL_READER, Family.NEVER))
        raise refusal
    if leaves_sandbox and any(pattern.grant is None or pattern.grant.runs_code for pattern in patterns):
        raise Unlearnable("it leaves the sandbox, and may run code")
    coverage = replace(line.coverage, patterns=patterns, leaves_sandbox=leaves_sandbox)
    if leaves_sandbox and any(part.name.partition(" ")[0] == "git" for part in line.parts):
        # Even `git add` and `git status` run a hook if there is one, and only the requester's disk can tell.
        return replace(coverage, checks=replace(coverage.checks, git_hooks=True), needs_checks=True)
    return coverage


def _pattern_of(part: Part) -> Pattern:
    if part.trusted:
        return (part.pattern or Pattern(Family.NEW_BRANCH, f"{part.name} of a new branch")).under(TRUST)
    if part.grantable:
        command = Pattern(Family.COMMAND, part.grantable.name)
        grant = StandingGrant(command, tuple(sorted(part.grantable.flags)), part.grantable.runs_code)
        return (part.pattern or command).under(grant)
    return part.pattern or Pattern(Family.NEVER, part.name)
