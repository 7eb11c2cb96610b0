"""The top of a card: the action, with each of its arguments shown once."""

import re
from collections.abc import Container, Iterator
from itertools import takewhile

from sayso.hook.changes import diff_attachment
from sayso.hook.line_diff import changed_runs
from sayso_bot.channels.cards.model import Field, Kind, Section
from sayso_bot.channels.cards.text import readable, visible, visible_line
from sayso_bot.channels.cards.values import shown_argument, shown_name, shown_value
from sayso_gate.model.gist import FILE_VERBS
from sayso_gate.model.json import Json
from sayso_gate.model.mask import MASK

# The gate's own lines start with a capitalised word or a symbol. A command that does so too keeps its label.
_READS_AS_A_COMMAND = re.compile(r"[a-z./~($]|[A-Z_][A-Z0-9_]*+=")
_SIDES = ("old_string", "new_string")


def action_sections(action: Json, title: str | None, strict: Container[str]) -> tuple[Section, Section]:
    """The lead, and the other arguments. They are apart so that the lead stays when those move to a file."""
    tool, args = action["tool"], dict(action.get("args") or {})
    lead = [_title(title)] if title else []
    if tool == "execute" and isinstance(args.get("command"), str):
        lead.append(_command(args.pop("command")))
    elif tool in FILE_VERBS and "path" in args:
        lead.append(Field(FILE_VERBS[tool], shown_value(args.pop("path"))))
    elif not title:
        lead.append(Field("", shown_name(tool), Kind.TITLE))
    if action.get("target") is not None:
        lead.append(Field("Target", shown_value(action["target"])))
    others = _edit(args, strict) if tool in ("edit_file", "apply_patch") else named(args, strict)
    return Section(None, tuple(lead)), Section(None, tuple(others))


def other_files(action: Json, attachments: dict[str, str]) -> dict[str, str]:
    """The attachments, but for one that only repeats the diff which the card draws from the arguments."""
    repeated = diff_attachment(action["args"]) if attachments and action["tool"] == "edit_file" else None
    return {name: text for name, text in attachments.items() if text != (repeated or {}).get(name)}


def named(values: Json, strict: Container[str] = ()) -> tuple[Field, ...]:
    return tuple(Field(shown_name(name), shown_argument(name, value, strict)) for name, value in values.items())


def _command(command: str) -> Field:
    """A command is always text, so `false` needs no quotes to tell it from the JSON value."""
    if _READS_AS_A_COMMAND.match(command):
        return Field("", visible(command), Kind.COMMAND)
    return Field("Command", shown_value(command), Kind.COMMAND)


def _title(title: str) -> Field:
    """A title may start with an argument, which must not open the card with a symbol of the gate's."""
    return Field("" if title[0].isalpha() else "Title", visible_line(title), Kind.TITLE)


def _edit(args: Json, strict: Container[str]) -> Iterator[Field]:
    if _is_replacement(args):
        yield _replacement("Change", args)
        args = _beside_the_sides(args)
    for name, value in args.items():
        if name == "patch" and isinstance(value, str):
            yield Field(name, shown_argument(name, value), Kind.DIFF)
        elif name == "edits" and isinstance(value, list) and value and all(map(_is_replacement, value)):
            for number, edit in enumerate(value, 1):
                yield _replacement(f"Change {number}", edit, one_of=len(value))
                for option in named(_beside_the_sides(edit)):
                    yield Field(f"Change {number}, {option.label}", option.value)
        else:
            yield from named({name: value}, strict)


def _is_replacement(edit: object) -> bool:
    return isinstance(edit, dict) and all(isinstance(edit.get(side), str) for side in _SIDES)


def _beside_the_sides(edit: Json) -> Json:
    return {name: value for name, value in edit.items() if name not in _SIDES}


def _replacement(label: str, edit: Json, one_of: int = 1) -> Field:
    """Every line of both texts is in the diff, so that it can stand in for them."""
    texts: list[str] = [edit[side] for side in _SIDES]
    old, new = (text.split("\n") if text else [] for text in texts)
    lines, shown_to = ["@@"], 0
    for run in changed_runs(old, new, one_of=one_of):
        lines += _unchanged(old[shown_to : run.old_start])
        lines += (f"-{line}" for line in old[run.old_start : run.old_end])
        lines += (f"+{line}" for line in new[run.new_start : run.new_end])
        shown_to = run.old_end
    lines += _unchanged(old[shown_to:])
    # The sign of a blank line is a space, which at the end would be marked as if the text held it.
    blanks = sum(1 for _ in takewhile(lambda line: line == " ", reversed(lines)))
    return Field(label, readable("\n".join(lines[: len(lines) - blanks]) + "\n" * blanks), Kind.DIFF)


def _unchanged(lines: list[str]) -> list[str]:
    """Two masked lines that look alike may differ, so they are never called unchanged."""
    return [f"{sign}{line}" for line in lines for sign in ("-+" if MASK in line else " ")]
