"""What a request asks for, in one line: enough to recognise it in a notification or a list, and not to decide on."""

import json

from sayso_gate.model.view import RequestView

FILE_VERBS = {"read_file": "Read", "write_file": "Write", "edit_file": "Edit"}

_LONGEST = 140


def gist(view: RequestView) -> str:
    """The gravest danger and the action. It holds request text, and is as masked as the view is."""
    line = view.title if view.title and view.title[0].isalpha() else _untitled(view)
    if view.question:
        line = f"❓ Question: {' '.join(view.question.text.split())}"
    if view.dangers:
        # The line is escaped whole, which would spell out the invisible selector that colours an emoji.
        mark = view.dangers[0].mark.removesuffix("\N{VARIATION SELECTOR-16}")
        line = f"{mark} {view.dangers[0].line} · {line}"
    return line if len(line) <= _LONGEST else f"{line[:_LONGEST]}…"


def gist_of_many(view: RequestView, count: int) -> str:
    """For a card on which `count` requests wait, of which this is one."""
    return gist(view) if count == 1 else f"{count} actions, such as {gist(view)}"


def _untitled(view: RequestView) -> str:
    target = f" on {view.target}" if view.target else ""
    if view.tool == "execute" and isinstance(command := view.args.get("command"), str):
        return f"Run{target}: {command}"
    if view.tool in FILE_VERBS and isinstance(path := view.args.get("path"), str):
        return f"{FILE_VERBS[view.tool]}{target}: {path}"
    args = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in view.args.items())
    # Only the gate may open the line with a symbol.
    tool = view.tool if view.tool[:1].isalpha() else json.dumps(view.tool)
    return f"{tool}{target}: {args}" if args else f"{tool}{target}"
