"""What an edit changes: as a diff for the card, and as the files that a patch names."""

import os

from sayso.hook.line_diff import changed_runs
from sayso.records import Json

_PATCH_HEADERS = ("Add File", "Update File", "Delete File", "Move to")
_CONTEXT_LINES = 3
_SCATTERED_CONTEXT_LINES = 1  # around each of several changes, so that they fit a card together
_LARGEST_COMPARED = 128 * 1024  # so that the diff never takes a request past the gate's limit


def diff_attachment(args: Json) -> dict[str, str] | None:
    """Made from the arguments alone, so that nothing on the disk reaches a card."""
    # Both forms are shown, so that one which the host ignores cannot stand in for the one that it applies.
    edits = [args, *args["edits"]] if isinstance(args.get("edits"), list) else [args]
    lines = [line for edit in edits if isinstance(edit, dict) for line in _hunks(edit, len(edits))]
    if not lines:
        return None
    return {"edit.diff": "\n".join([f"--- {args.get('path')}", f"+++ {args.get('path')}", *lines, ""])}


def overwrite_attachment(args: Json, workspace: str) -> dict[str, str] | None:
    """What a write would change in a small text file of the workspace, unless that may hold secrets."""
    path, new = args.get("path"), args.get("content")
    if not (isinstance(path, str) and isinstance(new, str)) or len(new) > _LARGEST_COMPARED:
        return None
    if not os.path.isfile(path):
        return None
    from sayso.disk import find_path_problem  # Slow to import, and an edit or a new file needs neither.
    from sayso.secret_paths import is_secret

    if find_path_problem(workspace, [path], []):
        return None
    try:
        file = os.path.realpath(path)
        if is_secret(file, dot_names=False):  # The workspace itself may be the secret.
            return None
        status = os.stat(file)
        if status.st_size > _LARGEST_COMPARED or status.st_nlink > 1:  # Its other name may be a secret's.
            return None
        with open(file, "rb") as opened:
            old = opened.read().decode()
    except (OSError, ValueError):
        return None
    return None if old == new or "\0" in old else diff_attachment({"path": path, "old_string": old, "new_string": new})


def patched_files(patch: str) -> list[tuple[str, str]]:
    """Each header of a Codex patch that names a file, with that file. Codex trims such lines before it reads them."""
    parted = (line.strip().partition(":") for line in patch.split("\n"))
    return [(head[4:], path.strip()) for head, _, path in parted if head[:4] == "*** " and head[4:] in _PATCH_HEADERS]


def _hunks(edit: Json, one_of: int) -> list[str]:
    old_text, new_text = edit.get("old_string"), edit.get("new_string")
    if not (isinstance(old_text, str) and isinstance(new_text, str)):
        return []
    old, new = (text.split("\n") if text else [] for text in (old_text, new_text))
    heading = "@@ every occurrence @@" if edit.get("replace_all") or edit.get("allow_multiple") else "@@"
    runs = changed_runs(old, new, one_of=one_of)
    context = _SCATTERED_CONTEXT_LINES if len(runs) > 1 else _CONTEXT_LINES
    lines, shown_to = [heading], 0
    for run, next_start in zip(runs, [*(run.old_start for run in runs[1:]), len(old)], strict=False):
        start = max(run.old_start - context, shown_to)
        if start > shown_to and run is not runs[0]:
            lines.append(heading)
        shown_to = min(run.old_end + context, next_start)
        lines += (f" {line}" for line in old[start : run.old_start])
        lines += (f"-{line}" for line in old[run.old_start : run.old_end])
        lines += (f"+{line}" for line in new[run.new_start : run.new_end])
        lines += (f" {line}" for line in old[run.old_end : shown_to])
    return lines
