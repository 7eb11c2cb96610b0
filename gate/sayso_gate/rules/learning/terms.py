"""What each kind of grant covers, in the words that cards and listings share."""

from sayso_gate.model.amounts import plain_digits
from sayso_gate.model.learning import PatternEntry
from sayso_gate.rules.learning.patterns import Family

PROJECT_COVERS = "reading and editing ordinary files, known shell readers, mkdir, git add and a new branch"
TOOL_COVERS = "this tool with any arguments, except paths that are secret or outside the workspace"
RUNS_CODE = "runs code that the agent can edit"


def label_of(name: str, arguments: str | None) -> str:
    return f"{name} ({arguments})" if arguments else name


def covered_by(grant: PatternEntry, arguments: str | None = None) -> str:
    """`arguments` are those that its pattern depends on."""
    if grant.family == Family.PROJECT:
        return PROJECT_COVERS
    if grant.family == Family.ANNOTATED_READ:
        return TOOL_COVERS
    if not (grant.is_standing_grant and grant.family == Family.COMMAND):
        what = label_of(grant.name, arguments)
        return f"{what}, up to {plain_digits(grant.amount)}" if grant.amount else what
    flags = f"harmless flags and {' '.join(grant.flags)}" if grant.flags else "harmless flags"
    return f"{grant.name}, with paths in the project, {flags}" + (f"; it {RUNS_CODE}" if grant.runs_code else "")
