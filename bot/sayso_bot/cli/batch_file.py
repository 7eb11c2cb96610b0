"""The file of `sayso batch`: a command on each line, or a JSON object for a call that the gate makes."""

import json
import re
import shlex
from typing import Any, NamedTuple

from sayso import InvalidRequest
from sayso.submission import MAX_BATCH_ITEMS, MAX_BODY_BYTES

_TEXTS = ("target", "summary", "evidence", "impact")
_LONGEST_WORD = 128 * 1024  # Linux passes no longer one to a program, and shlex would take minutes over it
_LINE_END = re.compile(r"(?<!\r)\r*+\n|\r")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")
_COMMENT = re.compile(r"(?:^|\s)#")
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*]")


class GateCall(NamedTuple):
    tool: str
    args: dict[str, Any]
    texts: dict[str, Any]


Entry = tuple[str, ...] | GateCall


def read_entries(content: bytes) -> dict[int, Entry]:
    """By line number."""
    if len(content) > MAX_BODY_BYTES:
        raise InvalidRequest("The file is larger than the 4 MiB that the gate accepts.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InvalidRequest("The file is not UTF-8 text. Save it as UTF-8.") from None
    entries: dict[int, Entry] = {}
    for number, line in enumerate(_LINE_END.split(text), start=1):
        line = line.lstrip("\ufeff").strip()  # Files that were joined have a mark at each one's start.
        try:
            if entry := _call(line) if line.startswith("{") else _command(line):
                entries[number] = entry
        except (ValueError, RecursionError) as error:
            raise InvalidRequest(f"Line {number} cannot be used: {error}.") from None
    if not 1 <= len(entries) <= MAX_BATCH_ITEMS:
        raise InvalidRequest(f"A batch holds 1 to {MAX_BATCH_ITEMS} items, and this file has {len(entries)}.")
    return entries


def _command(line: str) -> tuple[str, ...]:
    bare = _QUOTED.sub(_blanked, line)
    end = comment.start() if (comment := _COMMENT.search(bare)) else len(line)
    if syntax := _SHELL_SYNTAX.search(bare, 0, end):
        raise ValueError(f"no shell reads it, so quote the {syntax[0]} in single quotes, or write sh -c '…'")
    if "\0" in line:
        raise ValueError("it holds a NUL character")
    if bare == "[" or bare.startswith("[{"):
        raise ValueError("write one JSON object on each line, not an array")
    if any(len(word) > _LONGEST_WORD for word in re.split(r"[ \t]", bare[:end])):
        raise ValueError("it holds a word of more than 128 KiB")
    words = tuple(shlex.split(line[:end]))
    if words[:1] == ("//",):
        raise ValueError("a comment starts with #")
    if words[:1] == ("cd",):
        raise ValueError("every command starts in the current folder, so write sh -c 'cd … && …'")
    return words


def _blanked(quoted: re.Match[str]) -> str:
    """Without what quoting makes plain text. Between double quotes, a shell would still expand $ and `."""
    plain = r"\\.|[^$`]" if quoted[0].startswith('"') else "."
    return re.sub(plain, lambda text: "_" * len(text[0]), quoted[0])


def _call(line: str) -> GateCall:
    try:
        fields = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not one whole JSON object ({error.msg}, at column {error.colno})") from None
    tool, args = fields.pop("tool", None), fields.pop("args", {})
    if not (isinstance(tool, str) and tool.strip()) or not isinstance(args, dict):
        raise ValueError('a call needs "tool" as text, and "args" as an object')
    if unknown := fields.keys() - set(_TEXTS):
        raise ValueError(f"a call has no field {min(unknown)!r}, only tool, args, {', '.join(_TEXTS)}")
    return GateCall(tool.strip(), args, fields)
