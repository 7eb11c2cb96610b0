"""What an edit changes: as a diff for the card, and as the files that a patch names."""

from pathlib import Path

from sayso.disk import find_path_problem
from sayso.records import Json
from sayso.secret_paths import is_secret

_PATCH_HEADERS = ("Add File", "Update File", "Delete File", "Move to")
_CONTEXT_LINES = 3
_LARGEST_COMPARED = 128 * 1024  # so that the diff never takes a request past the gate's limit


def diff_attachment(args: Json) -> dict[str, str] | None:
    """Made from the arguments alone, so that nothing on the disk reaches a card."""
    # Both forms are shown, so that one which the host ignores cannot stand in for the one that it applies.
    edits = [args, *args["edits"]] if isinstance(args.get("edits"), list) else [args]
    lines = [line for edit in edits if isinstance(edit, dict) for line in _hunk(edit)]
    if not lines:
        return None
    return {"edit.diff": "\n".join([f"--- {args.get('path')}", f"+++ {args.get('path')}", *lines, ""])}


def overwrite_attachment(args: Json, workspace: str) -> dict[str, str] | None:
    """What a write would change in a small text file of the workspace, unless that may hold secrets."""
    path, new = args.get("path"), args.get("content")
    if not (isinstance(path, str) and isinstance(new, str)) or len(new) > _LARGEST_COMPARED:
        return None
    if find_path_problem(workspace, [path], []):
        return None
    try:
        file = Path(path).resolve()
        if is_secret(str(file), dot_names=False) or not file.is_file():  # The workspace itself may be the secret.
            return None
        status = file.stat()
        if status.st_size > _LARGEST_COMPARED or status.st_nlink > 1:  # Its other name may be a secret's.
            return None
        old = file.read_bytes().decode()
    except (OSError, ValueError):
        return None
    return None if old == new or "\0" in old else diff_attachment({"path": path, "old_string": old, "new_string": new})


def patched_files(patch: str) -> list[tuple[str, str]]:
    """Each header of a Codex patch that names a file, with that file. Codex trims such lines before it reads them."""
    parted = (line.strip().partition(":") for line in patch.split("\n"))
    return [(head[4:], path.strip()) for head, _, path in parted if head[:4] == "*** " and head[4:] in _PATCH_HEADERS]


def _hunk(edit: Json) -> list[str]:
    """All between the first and the last changed line counts as changed, which takes one pass."""
    old_text, new_text = edit.get("old_string"), edit.get("new_string")
    if not (isinstance(old_text, str) and isinstance(new_text, str)):
        return []
    old, new = (text.split("\n") if text else [] for text in (old_text, new_text))
    start = _equal_at_start(old, new)
    tail = _equal_at_start(old[start:][::-1], new[start:][::-1])
    return [
        "@@ every occurrence @@" if edit.get("replace_all") or edit.get("allow_multiple") else "@@",
        *(f" {line}" for line in old[:start][-_CONTEXT_LINES:]),
        *(f"-{line}" for line in old[start : len(old) - tail]),
        *(f"+{line}" for line in new[start : len(new) - tail]),
        *(f" {line}" for line in old[len(old) - tail :][:_CONTEXT_LINES]),
    ]


def _equal_at_start(old: list[str], new: list[str]) -> int:
    shorter = min(len(old), len(new))
    return next((index for index in range(shorter) if old[index] != new[index]), shorter)
