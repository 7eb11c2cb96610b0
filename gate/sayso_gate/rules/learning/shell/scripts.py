"""Allow-list grammars for the small languages that readers are given: sed, awk, jq, git's revisions, test names.

Each accepts a subset that every common implementation splits into the same tokens, and that can only print.
Repetitions are possessive, so that matching takes linear time.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import re
from collections.abc import Callable
from functools import partial

from sayso_gate.rules.learning.patterns import Unlearnable


def _regex_until(delimiter: str) -> str:
    """A regular expression's body. Implementations disagree on a delimiter in brackets, so it may not stand there."""
    plain = rf"[^\]\[\\\n{delimiter}]"
    brackets = rf"\[\^?+\]?+(?:\[:[a-z]++:\]|\\{plain}|{plain}|(?!))*+\]"
    return rf"(?:\\[^\nc]|{brackets}|{plain}|\]|(?!))*+"


_SED_ADDRESS = rf"(?:[0-9]++(?:~[0-9]++)?|\$|/{_regex_until('/')}/I?)"
_SED_RANGE = rf"(?:{_SED_ADDRESS}(?: *+, *+(?:{_SED_ADDRESS}|[+~][0-9]++))?|(?!))?+ *+!? *+"
_SED_SUBSTITUTION = "|".join(
    rf"s[{mark}]{_regex_until(mark)}[{mark}](?:\\[^\n]|[^\\\n{mark}]|(?!))*+[{mark}][gpiI0-9]*+" for mark in "/|#,@"
)
_SED_SCRIPT = re.compile(
    rf"(?:[ \n;}}]++|{_SED_RANGE}(?:\{{|(?:[pPdDnNgGhHxlqQ=]|{_SED_SUBSTITUTION}) *+(?=[;\n}}]|\Z))|(?!))*+"
)


def _sed_only_prints(script: str) -> bool:
    return bool(_SED_SCRIPT.fullmatch(script))


_AWK_REGEX = re.compile(rf"/{_regex_until('/')}/")
_AWK_TOKEN = re.compile(
    r"""[ \t]++ | "(?:\\[^\n]|[^"\\\n]|(?!))*+" | [0-9.]++(?!\w) | [A-Za-z_]\w*+
    | && | \|\| | [-+*/%^=!<>~?:,;$(){}\[\]\n]""",
    re.ASCII | re.VERBOSE,
)
_AWK_WORDS = re.compile(
    r"""BEGIN|END|NR|NF|FNR|FS|OFS|RS|ORS|FILENAME|RSTART|RLENGTH
    |print|printf|sprintf|if|else|for|in|next|exit|length|substr|index|split|sub|gsub|match|tolower|toupper|int""",
    re.VERBOSE,
)
# A variable is a lower-case name that is not called. `getline` alone acts without parentheses.
_AWK_VARIABLE = re.compile(r"(?!getline)[a-z_][a-z0-9_]*+(?!\w|\s*+\()")
_AWK_BEFORE_REGEX = frozenset({"", "(", ",", "{", "}", ";", "~", "!", "&&", "||", "\n"})


def _awk_only_prints(program: str) -> bool:
    position, previous, printing = 0, "", False
    while position < len(program):
        starts_regex = program[position] == "/" and previous in _AWK_BEFORE_REGEX
        if not (match := (_AWK_REGEX if starts_regex else _AWK_TOKEN).match(program, position)):
            return False
        token, position = match[0], match.end()
        if token.isidentifier() and not (_AWK_WORDS.fullmatch(token) or _AWK_VARIABLE.match(program, match.start())):
            return False
        # Unless it plainly divides a number, some awk might take this slash and the next for a regular expression.
        divides = previous[:1].isdigit() and not program.startswith("=", position)
        if token == "/" and not divides and program.find("/", position) >= 0:
            return False
        if token == ">" and printing:
            return False
        printing = token in ("print", "printf") or (printing and token not in (";", "}"))
        previous = token if token.strip(" \t") else previous
    return True


_JQ_FIELD = r"\.(?:[\w.]|\[[0-9:]*+\]|(?!))*+"
_JQ_TOKEN = re.compile(
    rf"""\s++ | "(?:\\\({_JQ_FIELD}(?:[ ]//[ ]{_JQ_FIELD})?\)|\\[^(]|[^"\\]|(?!))*+"
    | \.\. | [.@][A-Za-z_]\w*+ | \$[a-z]\w*+
    | [0-9][0-9.]*+(?!\w) | [A-Za-z_]\w*+ | [-+*/%=!<>?:,;|.(){{}}\[\]]""",
    re.ASCII | re.VERBOSE,
)
_JQ_WORDS = re.compile(
    r"""if|then|elif|else|end|and|or|not|as|try|catch|reduce|true|false|null|empty|add|all|any|arrays|objects|strings
    |numbers|scalars|values|ascii_downcase|ascii_upcase|capture|ceil|floor|round|contains|del|endswith|startswith
    |first|last|flatten|from_entries|to_entries|with_entries|fromjson|tojson|getpath|paths?|group_by|g?sub|has|index
    |inputs?|join|keys|keys_unsorted|length|limit|[lr]trimstr|map|map_values|match|(?:max|min|sort|unique)(?:_by)?
    |recurse|reverse|select|split|test|todate|tonumber|tostring|type""",
    re.VERBOSE,
)


def _jq_only_prints(program: str) -> bool:
    position, previous = 0, ""
    opened: list[str] = []
    while position < len(program):
        if not (match := _JQ_TOKEN.match(program, position)):
            return False
        token, position = match[0], match.end()
        is_key = opened[-1:] == ["{"] and previous in ("{", ",")
        if token.isidentifier() and not is_key and not _JQ_WORDS.fullmatch(token):
            return False
        if token in ("(", "[", "{") or (token == "if" and not is_key):
            opened.append(token)
        elif token in (")", "]", "}") or (token == "end" and not is_key):
            del opened[-1:]
        previous = token.strip() or previous
    return True


# No colon, which starts pathspec magic, and no backslash, which git would unescape.
_GIT_PATHSPEC = re.compile(r"(?P<path>[^:\\]*+)")
# `REV:PATH`, or else the whole word as a path: only git knows whether it is a revision or a file.
_GIT_OBJECT = re.compile(r"(?:(?!.*\.\.)[\w@][\w./~^@{}-]*+:)?(?P<path>[^:\\]*+)", re.DOTALL)
_GIT_LINES = re.compile(r"(?:[0-9]++(?:,[+-]?[0-9]++)?|:\w++):(?P<path>[^:\\]++)")
_REVISION_SUFFIX = re.compile(r"[@^]\{[\w ]+\}")


def _git_path(form: re.Pattern[str], text: str) -> str:
    if not (match := form.fullmatch(text)):
        raise Unlearnable("an unknown form of git revision or path")
    path = match["path"] or "."
    return _REVISION_SUFFIX.sub("_", path) if ".." in path else path  # `@{u}..HEAD` is a range, and climbs nowhere


def _test_path(text: str) -> str:
    """The file in `FILE::TEST`, or the folder in Go's `FOLDER/...`."""
    if text.startswith("@"):
        raise Unlearnable("arguments read from a file")
    path, _, test = text.partition("::")
    if "/" in test.partition("[")[0] or "/../" in test:  # to any other program, `a::/../b` is the file `b`
        raise Unlearnable("a test's name that may be a path")
    return "/" if path == "/..." else path.removesuffix("/...")


SCRIPT_CHECKS: dict[str, Callable[[str], bool]] = {
    "sed": _sed_only_prints,
    "awk": _awk_only_prints,
    "jq": _jq_only_prints,
}
PATH_FINDERS: dict[str, Callable[[str], str]] = {
    "git_object": partial(_git_path, _GIT_OBJECT),
    "git_compared": partial(_git_path, _GIT_OBJECT),
    "git_path": partial(_git_path, _GIT_PATHSPEC),
    "git_lines": partial(_git_path, _GIT_LINES),
    "git_search": partial(_git_path, _GIT_PATHSPEC),
    "git_write": partial(_git_path, _GIT_PATHSPEC),
    "test": _test_path,
}
