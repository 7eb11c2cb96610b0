"""Makes untrusted text safe to look at: every character shows, and no two texts show alike.

An escape is written ⟨like this⟩. The opening bracket is itself escaped, so that text cannot imitate one.
"""

import re

GUTTER = "│ "  # starts every further line of a value, so that none can pass for a line of the card

_MOST_SHORT_LINES = 30
_SHORT_LINE = 8

# Printable in Unicode's terms, yet blank, or drawn on top of a neighbour. Telegram drops some of these.
_DECEPTIVE = re.compile(
    r"[⟨\u2329\u0300-\u036f\u0483-\u0489\u115f\u1160\u17b4\u17b5\u180b-\u180f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff"
    r"\u2800\u3164\ufe00-\ufe0f\ufe20-\ufe2f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
_GREEK_OR_CYRILLIC = r"[\u0370-\u052f]"
_LOOKALIKE = re.compile(rf"{_GREEK_OR_CYRILLIC}(?:(?<=[A-Za-z].)|(?=[A-Za-z]))")
_UNUSUAL_RUN = re.compile(r"([^ -~\n])\1*+")
_BLANK_RUN = re.compile(r"[ \n]{2,}+|\A[ \n]|[ \n]\Z")
_ORDINARY_BLANK = re.compile(r" {1,8}|\n{1,3} {0,24}")
_SAME_BLANK = re.compile(r" +|\n+")
_NAMES = {" ": "space", "\n": "newline", "\t": "tab"}


def visible(text: str) -> str:
    """`text` with all that could hide, reorder or push away part of it written as escapes."""
    # Going run by run is slow in a script where every letter is unusual, so look first whether there is any need.
    if _hides_something(text.replace("\n", "")) or (not text.isascii() and _LOOKALIKE.search(text)):
        text = _UNUSUAL_RUN.sub(_unusual_run, text)
    text = _BLANK_RUN.sub(_blank_run, text)
    breaks = text.count("\n")
    if breaks > _MOST_SHORT_LINES and len(text) < breaks * _SHORT_LINE:  # a column of filler, not a script
        return text.replace("\n", _escape("\n"))
    return text.replace("\n", "\n" + GUTTER)


def visible_line(text: str) -> str:
    """Like `visible`, for a place that holds one line."""
    return visible(text).replace("\n" + GUTTER, _escape("\n"))


def utf16_length(text: str) -> int:
    """The length as the chat platforms count it."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _escape(run: str) -> str:
    name = _NAMES.get(run[0]) or f"U+{ord(run[0]):04X}"
    return f"⟨{name}⟩" if len(run) == 1 else f"⟨{name} ×{len(run)}⟩"


def _hides_something(text: str) -> bool:
    return not text.isprintable() or (not text.isascii() and _DECEPTIVE.search(text) is not None)


def _unusual_run(match: re.Match[str]) -> str:
    if _hides_something(match[1]):
        return _escape(match[0])
    in_latin_word = _LOOKALIKE.match(match.string, match.start()) or _LOOKALIKE.match(match.string, match.end() - 1)
    return _escape(match[0]) if in_latin_word else match[0]


def _blank_run(match: re.Match[str]) -> str:
    run = match[0]
    if match.start() == 0 or match.end() == len(match.string):
        return _escaped_blanks(run)
    if _ORDINARY_BLANK.fullmatch(run):
        return run
    # The last line break stays a real one, so that what follows still starts a line.
    before, line_break, indent = run.rpartition("\n")
    is_ordinary_indent = line_break and _ORDINARY_BLANK.fullmatch(line_break + indent)
    return _escaped_blanks(before) + line_break + (indent if is_ordinary_indent else _escaped_blanks(indent))


def _escaped_blanks(run: str) -> str:
    return _SAME_BLANK.sub(lambda match: _escape(match[0]), run)
