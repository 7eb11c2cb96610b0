"""What history keeps of a request: enough for an auditor, and no secret, content or hash.

Nobody approves from history, so the rule is the reverse of a card's: when in doubt, the text is left out, or
replaced by a note such as `(1,204 characters)`. That goes for:

- secrets, even a password that the card had to show because it is shaped like a host, and SHA-256 hashes;
- an argument that is named like content (`_CONTENT_NAME`), has several lines, is long, or looks like JSON or markup;
- in a command, here-documents, what `echo` or `printf` prints in a line with `>` or `|`, and the script of `sed -i`,
  `python -c` or `node -e`;
- an outcome's note, unless it is one short line that does not look like JSON or markup;
- all values of a tool with high sensitivity.

What a requester quotes as evidence is kept, with only secrets masked.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import re
from functools import lru_cache
from itertools import islice
from typing import Any

from msgspec.structs import replace

from sayso_gate.model.json import Json
from sayso_gate.model.mask import MASK
from sayso_gate.model.request import Brief, Contents, Full, Texts
from sayso_gate.rules.masking.contents import Shown
from sayso_gate.rules.masking.masker import Masker, around
from sayso_gate.rules.masking.places import places_in
from sayso_gate.rules.masking.tables import Kind, kind_of, may_hold_secret
from sayso_gate.rules.masking.values import is_doubtful

_MAX_ARGS = 24
_MAX_ITEMS = 10  # of a list or object inside an argument
_MAX_NAME = 80
_MAX_VALUE = 200
_MAX_COMMAND = 600
_MAX_TEXT = 2000
_NUMBER = (int, float)
NOT_KEPT = "(not kept)"
_NO_TEXTS = Texts()
_GAP = re.compile(rf"{MASK}|{re.escape(NOT_KEPT)}|\([\d,]+ (?:characters?|items?|more)\)|\A…\Z")

_COMMAND_NAMES = frozenset({"command", "cmd", "sql", "query", "url"})
_CONTENT_NAME = re.compile(
    r"(?:contents?|body|(?<!con)text|(?:old|new)_?(?:str|string|source)|patch|diff|data|payload|response|results?"
    r"|output|stdout|stderr|stdin|html|base64|bytes|lines|\Acode|\Ascript|replacement|hash|digest|checksum|md5|sha\d+)\Z"
)
_HASH = re.compile(r"(?<![0-9a-fA-F])[0-9a-fA-F]{64,}+")
_HEREDOC = re.compile(r"""<<(?:<|-?[ \t]*+["'\\]?\w++["']?[^\n]*+(?=\n))""")
_DATA = re.compile(r"""[{\[]\s*+["'{\[]|<[?!]|</\w""")  # a piece of JSON, XML or HTML
_WORD = r"""(?:\\".*?\\"|\\.|"(?:\\.|[^"\\]|(?!))*+"|'[^']*+'|[^\s;&|<>\\]|(?!))++"""
_REDIRECT = rf"\d?+&?+>[>&|]?+\s*+{_WORD}"
_PRINTED = re.compile(rf"\b(echo|printf)((?:\s*+{_REDIRECT}|(?!))*+)((?:\s++(?!{_REDIRECT}){_WORD}|(?!))++)")
# The script of an edit in place, and code given on the line: either may spell out what a file will hold.
_SCRIPT = re.compile(rf"\b((?:sed|perl|ruby|node|python[\d.]*+)\s++)((?:-[\w.-]*+\s++|(?!))*+)((?:{_WORD}\s*+|(?!))++)")
_SCRIPT_FLAG = re.compile(r"(?<!\S)(?:-[a-zA-Z]*[ice]|--in-place|--eval)")


def brief_of(contents: Contents, shown: Shown, *, high_sensitivity: bool = False) -> Brief:
    action, masked = contents.action.as_json(), shown.action
    tool = _clipped(masked["tool"], _MAX_VALUE)
    args = _args(masked.get("args", {}), keep_values=not high_sensitivity)
    if high_sensitivity:
        target, texts = None, _NO_TEXTS
    else:
        target = masked.get("target") and _string(masked["target"], _MAX_COMMAND)
        texts = _texts(shown.texts)
    kept = {"tool": tool, "target": target, "args": args}
    conceals = [*map(kept.get, action)] != [*action.values()]
    conceals_target = high_sensitivity and bool(contents.action.target)
    call = contents.destination
    return Brief(
        tool=tool,
        target=target,
        args=args,
        texts=texts,
        conceals=conceals,
        conceals_target=conceals_target,
        destination=call and replace(call, url=call.template or call.url, template=None),
    )


def full_of(shown: Shown) -> Full:
    return Full(action=shown.action, texts=shown.texts, attachments=shown.attachments, masks_action=shown.masks_action)


def kept_note(note: str, masker: Masker, about: Contents | None = None) -> str:
    """Of an outcome's note, only a short remark: anything else may be what the action read or got back."""
    return _note(note) if _DATA.search(note) else _line(masker.remark(note, about), _MAX_VALUE)


def has_gap(kept: object) -> bool:
    """Whether a value of a brief holds a mask, or a note in place of what was left out."""
    if isinstance(kept, dict):
        return any(map(has_gap, (*kept, *kept.values())))
    if isinstance(kept, list):
        return any(map(has_gap, kept))
    return isinstance(kept, str) and _GAP.search(kept) is not None


def _without_file_contents(line: str) -> str:
    if ">" in line or "|" in line:
        line = _PRINTED.sub(lambda match: f"{match[1]}{match[2]} {_note(match[3].strip())}", line)
    return _SCRIPT.sub(_without_script, line) if "-" in line else line  # a script comes with a flag


def _without_script(match: re.Match[str]) -> str:
    program, flags, operands = match.groups()
    if not _SCRIPT_FLAG.search(flags + operands if program.startswith("sed") else flags):
        return match[0]
    script = operands.rstrip()
    return f"{program}{flags}{_note(script)}{operands[len(script) :]}"


def _args(args: Json, *, keep_values: bool) -> Json:
    kept = {
        _clipped(name, _MAX_NAME): _value(name, value, depth=0) if keep_values else NOT_KEPT
        for name, value in islice(args.items(), _MAX_ARGS)
    }
    if len(kept) < len(args):
        kept["…"] = f"({len(args) - len(kept):,} more)"
    return kept


def _texts(texts: Texts) -> Texts:
    if texts == _NO_TEXTS:
        return texts

    def shortened(text: str | None) -> str | None:
        # The margin takes in a value that the limit cuts through.
        margin = _MAX_TEXT + _MAX_VALUE
        return text and _clipped(_without_suspects(text[:margin], is_script=False) + text[margin:], _MAX_TEXT)

    return Texts(summary=shortened(texts.summary), evidence=shortened(texts.evidence), impact=shortened(texts.impact))


def _string(text: str, limit: int) -> str:
    return _without_suspects(_line(text, limit), is_script=None)


def _line(text: str, limit: int) -> str:
    heredoc = _HEREDOC.search(text, 0, limit) if "<<" in text else None
    line = text[: heredoc.end()] if heredoc else text
    if len(line) > limit or "\n" in line or "\r" in line:
        return _note(text)
    body = f" {_note(text[len(line) :])}" if heredoc else ""
    line = _without_file_contents(line)
    if len(line) >= 64:
        line = _HASH.sub(lambda match: _note(match[0]), line)
    return line + body


def _value(name: str, value: Any, depth: int) -> Any:
    if value is None or isinstance(value, _NUMBER) or value == MASK:
        return value
    is_password, is_content, is_command = _named(name[-_MAX_NAME:])
    if is_password and isinstance(value, str) and is_doubtful(value, Kind.PASSWORD):
        return NOT_KEPT
    if is_content:
        return _note(value)
    if isinstance(value, str):
        if is_command:
            return _string(value, _MAX_COMMAND)
        return _note(value) if _DATA.search(value, 0, _MAX_VALUE) else _string(value, _MAX_VALUE)
    return _note(value) if depth == 2 or len(value) > _MAX_ITEMS else _nested(value, depth + 1)


@lru_cache(maxsize=4096)
def _named(name: str) -> tuple[bool, bool, bool]:
    """Whether an argument of this name holds a password, content, or a command."""
    lowered = name.lower()
    return kind_of(name) is Kind.PASSWORD, _CONTENT_NAME.search(lowered) is not None, lowered in _COMMAND_NAMES


def _nested(value: Json | list[Any], depth: int) -> Any:
    kept: Json | list[Any]
    if isinstance(value, dict):
        label = str(value.get("name"))  # {"name": "DB_PASSWORD", "value": ...}
        kept = {
            _clipped(name, _MAX_NAME): _value(label if name == "value" else name, item, depth)
            for name, item in value.items()
        }
    else:
        flags = [item if isinstance(item, str) and item.startswith("-") else "" for item in value]
        kept = [_value(flag, item, depth) for flag, item in zip(["", *flags], value, strict=False)]
    return kept if len(repr(kept)) <= _MAX_VALUE else _note(value)


def _without_suspects(text: str, *, is_script: bool | None) -> str:
    """Masks what a card had to show although it stands where a secret would."""
    if not may_hold_secret(text):
        return text
    places = places_in(text, is_script=is_script)
    return MASK.join(around(text, ((it.start, it.end) for it in places if is_doubtful(it.value, it.kind))))


def _note(value: str | Json | list[Any]) -> str:
    unit = "character" if isinstance(value, str) else "item"
    return f"({len(value):,} {unit}{'' if len(value) == 1 else 's'})"


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more)"
