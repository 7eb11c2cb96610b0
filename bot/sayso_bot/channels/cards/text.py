"""Makes untrusted text safe to look at: every character shows, and no two texts show alike.

An escape is written ⟨like this⟩. The opening bracket is itself escaped, so that text cannot imitate one.
`visible` is strict, for commands, paths and addresses. `readable` is for prose and code.
"""

import re
from collections.abc import Container

GUTTER = "│ "  # starts every further line of a value, so that none can pass for a line of the card

_MOST_SHORT_LINES = 30
_SHORT_LINE = 8
_MOST_KINDS_OF_FILLER = 4  # a first line, a last, and one or two that repeat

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

_EMOJI = r"[©®‼⁉™\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf\u2934\u2935\u2b05-\u2b55\U0001f000-\U0001faff]"
_JOINING = r"[\u0620-\u06d3\u0900-\u0dff]"  # the Arabic script and those of India
_CURRENCY = r"[$£¥\u20a0-\u20c0]"
_PART_OF_WRITING = re.compile(
    rf"""(?<={_EMOJI})[\ufe0e\ufe0f] | (?:(?<={_EMOJI})|(?<={_EMOJI}\ufe0f))\u200d(?={_EMOJI})
       | (?<=[0-9\#*])\ufe0f(?=\u20e3) | (?<=[0-9\#*]\ufe0f)\u20e3
       | (?<={_JOINING})[\u200c\u200d](?={_JOINING})
       | (?<=\d)[\xa0\u202f\u2009](?=[\w%]|{_CURRENCY}) | (?<=\w|{_CURRENCY})[\xa0\u202f](?=[\d!?:;»])""",
    re.X,
)
_WORD = re.compile(r"[^ \n]++")
_ADDRESS = re.compile(r"\A[/~.]|://|\w[/\\@]\w|\w\.[A-Za-z]")
_TAB_INDENT = re.compile(r"^[-+ ]?(\t{1,12}+)(?=\S)", re.M)
_LAYOUT = re.compile(r"(?:\n(?: ?\n){0,2})? {0,64}")


def visible(text: str) -> str:
    """`text` with all that could hide, reorder or push away part of it written as escapes."""
    if _has_unusual(text):
        text = _with_escapes(text, but=())
    text = _BLANK_RUN.sub(_blank_run, text)
    return text.replace("\n", _escape("\n") if _is_column(text) else "\n" + GUTTER)


def readable(text: str) -> str:
    """Like `visible`, but for what ordinary writing needs: indents, lists, emoji, amounts and joined scripts."""
    if has_lines := "\n" in text.strip():
        text = text.removesuffix("\n")
    if _has_unusual(text):
        text = _with_escapes(text, but=_ordinary_positions(text))
    text = _BLANK_RUN.sub(_blank_run_among_lines if has_lines else _blank_run, text)
    is_filler = _is_column(text) and len(set(text.split("\n"))) <= _MOST_KINDS_OF_FILLER
    return text.replace("\n", _escape("\n") if is_filler else "\n" + GUTTER)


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


def _has_unusual(text: str) -> bool:
    """Going run by run is slow in a script where every letter is unusual, so look first whether there is any need."""
    return _hides_something(text.replace("\n", "")) or (not text.isascii() and _LOOKALIKE.search(text) is not None)


def _with_escapes(text: str, but: Container[int]) -> str:
    return _UNUSUAL_RUN.sub(lambda run: run[0] if run.end() - 1 in but else _unusual_run(run), text)


def _ordinary_positions(text: str) -> set[int]:
    """Where each unusual run ends that belongs there. None does in a word that may be a path or an address."""
    positions = {indent.end(1) - 1 for indent in _TAB_INDENT.finditer(text)}
    for word in _WORD.finditer(text):
        if not word[0].isascii() and not _ADDRESS.search(word[0]):
            positions.update(word.start() + part.start() for part in _PART_OF_WRITING.finditer(word[0]))
    return positions


def _is_column(text: str) -> bool:
    breaks = text.count("\n")
    return breaks > _MOST_SHORT_LINES and len(text) < breaks * _SHORT_LINE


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


def _blank_run_among_lines(match: re.Match[str]) -> str:
    is_at_an_end = match.end() == len(match.string) or (match.start() == 0 and "\n" in match[0])
    is_layout = not is_at_an_end and _LAYOUT.fullmatch(match[0])
    return match[0] if is_layout else _blank_run(match)


def _escaped_blanks(run: str) -> str:
    return _SAME_BLANK.sub(lambda match: _escape(match[0]), run)
