"""Here-documents whose delimiter is quoted, so that their text is taken as it stands: the way agents write messages."""

import re

from sayso_gate.rules.learning.patterns import Unlearnable

# Within `$(…)`, bash also ends a document at a line that only begins with the delimiter, so no other line may.
_DOCUMENT = r"""<<[ ]?(?P<quote>['"])(?P<end>\w+)(?P=quote)[ ]*\n(?P<text>(?:(?!(?P=end))[^\n]*\n)*)(?P=end)"""
AS_INPUT = re.compile(rf"{_DOCUMENT}(?=\n|\Z)", re.ASCII)
AS_WORD = re.compile(rf"""(?P<option>-m|--message=)?"\$\(cat[ ]?{_DOCUMENT}\n[ ]*\)"(?=[ \t\n;&|]|\Z)""", re.ASCII)

_PLAIN_PARENTHESES = re.compile(r"""(?<!\\)\([^()'"`\\#\n]*\)""")


def word_of(document: re.Match[str]) -> str:
    """What `"$(cat <<'EOF' … )"` stands for.

    Bash 3, which macOS ships, looks for the closing parenthesis without knowing about documents. So the text must be
    harmless if a stray one ends it early, and no later one may be there to end it after a stray quote.
    """
    text, rest = document["text"], document.string[document.end() :]
    may_end_early = ")" in _PLAIN_PARENTHESES.sub("_", text)
    if (may_end_early and re.search(r'[$`"]', text)) or ")" in rest or "\\\n" in text:
        raise Unlearnable("it holds a here-document that shells read differently")
    return (document["option"] or "") + text.rstrip("\n")
