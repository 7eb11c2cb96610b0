"""Judges a value that stands in a secret's place: may it be hidden, and is it a secret wherever it is repeated?

The requester writes the text, so all that merely looks like a secret may be a disguise. A value that reads as a
command, an address, a path, a reference or a choice is never hidden.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import re
from typing import NamedTuple

from sayso_gate.rules.masking.tables import ASSET, COMMANDS, DECIDING, IDENTIFIER, SCHEMES, Kind

Span = tuple[int, int]


class Place(NamedTuple):
    """Where a secret may stand."""

    start: int
    end: int
    value: str  # without quotes and escapes
    kind: Kind
    name: str = ""  # of the variable that it is assigned to

    def moved(self, by: int) -> "Place":
        return Place(self.start + by, self.end + by, self.value, self.kind, self.name)


_SAMPLE = 256  # characters: enough to tell random text from words
_LONGEST_SYMBOL = 5  # characters: `stETH` is no credential
_SHORTEST_PIN = 4

_COMMAND = "|".join(sorted(COMMANDS))
SCHEME = re.compile(rf"(?:{'|'.join(sorted(SCHEMES))})[ \t]++(?=\S)", re.I)
NEXT_SETTING = re.compile(r"[,&; ][A-Za-z][\w.-]{1,60}+=")
# What follows an operator, if that starts a command or names a file.
NEXT_COMMAND = (
    rf"(?:(?:[a-z][a-z_.-]{{2,40}}+\d{{0,3}}+|{_COMMAND})(?=[\s;&|)`<>]|\Z)"
    r"|[.~]{0,2}/[a-z.]{2}|\./|\$[A-Z_{(]{3})"
)
_CODE = re.compile(
    rf"""\A\s*+(?i:{_COMMAND})(?:\s|\Z) | (?:[;&|`<>\n]|\$\()[ \t]*+{NEXT_COMMAND} | [;&|]\s[A-Za-z]{{3}} | ://
    | \s(?:--?[a-z]{{1,40}}+(?:[\s=]|\Z)|[.~]{{0,2}}/(?:[a-z]{{3}}|\Z)) | \$\{{[A-Za-z_]{{3}} | \{{\{{[ .a-z]{{2}}
    | \{{[a-z_]{{3,40}}+[.(\[}}]
    | (?i:['")\s;](?:or|and|union|drop|delete|select|update)\s[^=\n]{{0,40}}?(?:=|--|\b(?:table|from|select|true)\b))
    | \s[a-z0-9-]{{2,63}}+\.[a-z]{{2,24}}+(?:[\s/:]|\Z) | @[a-z0-9-]{{3,63}}+\.[a-z]{{2}} | \n[^\n] | ⟦""",
    re.X,
)
_REFERENCE = re.compile(
    r"""\$(?:[A-Z_][A-Z0-9_]*+|[a-z_]++|\d|env:\w++|\{[^{}]*+\}|\([^()]*+\)) | %\w++% | %(?:\(\w++\))?s | \{[a-z_.]*+\}
    | <[A-Za-z_ -]++> | :[a-z_]++ | --?[a-z][a-z-]*+ | @[a-z./_-]++ | (?:env|file|fd|arn):\S++
    | \d{2,5}:\d{2,5} | 0x[0-9a-fA-F]{40} | (?:id|type|src|source)=[a-z]\S*+""",
    re.X,
)
_HOST = re.compile(
    r"""(?:[\w.-]++@)?(?:(?:[\w-]++\.|(?!))++(?:[a-z]{2,24}|[A-Z]{2,6}|xn--[\w-]++)\.?|\d{1,3}(?:\.\d{1,3}){3}|localhost
    |\[?[0-9a-f:]{0,30}::[0-9a-f:]{0,30}\]?)(?::\d++)?(?:[:/][\w./~-]*+)?""",
    re.X,
)
_PATH = re.compile(r"(?:[.~]{0,2}/|[A-Za-z]:\\)[\w./\\ *~-]*+|[\w.*-]++/[\w./*-]*+")
_PATH_WORD = re.compile(
    r"\A[.~]++/|////|(?:\A|[/\\])(?:bin|etc|dev|tmp|var|usr|home|[a-z]{3,}+[/\\][a-z]{3,}+)(?:[/\\]|\Z)"
)
_SEPARATOR = re.compile(r"[\s_./:,-]++")
_WORD = re.compile(r"(?:[^\W\dA-Z_]++|[A-Z]++|[a-z]*+(?:[A-Z][a-z]++|(?!))++[A-Z]{0,3})?(\d{0,4})[!?;)]?")
_HUMP = re.compile(r"[a-z][A-Z]")
_CHANGE = re.compile(r"(?=[a-z][A-Z](?![a-z]{3})|[A-Z]{2}[a-z]|[A-Za-z]\d|\d[A-Za-z]|[^\w\s./:,-].|\w[^\w\s./:,-]\Z)")
_NUMBER = re.compile(r"\d[\d -]{1,18}\d")
_LAST_FOUR = re.compile(r"(?:\w\W*+){4}\Z")
_ACCOUNT = re.compile(r"(?:[A-Za-z]{2}\d\d[A-Za-z\d -]{10,40}|\d[\d -]{6,30}\d)")


def hidden_part(place: Place) -> Span | None:
    """What to mask of a place, if it holds a secret."""
    start, end, value, kind, name = place
    if kind in (Kind.TOKEN, Kind.KEY) and IDENTIFIER.fullmatch(value):
        return None
    if name.lstrip("-") in ("token", "tokens") and ASSET.fullmatch(value):
        return None
    if not _is_secret(value, kind):
        return None
    return start, end - (len(value) - last_four_start(value) if kind is Kind.ACCOUNT else 0)


def last_four_start(account: str) -> int:
    """Where the part of an account's number that stays in sight begins. Spaces and dashes do not count."""
    last_four = _LAST_FOUR.search(account)
    return last_four.start() if last_four else len(account)


def _is_secret(value: str, kind: Kind) -> bool:
    match kind:
        case Kind.CERTAIN:
            return True
        case Kind.NAME:
            return False
        case Kind.PIN:
            return len(value) >= _SHORTEST_PIN and _is_secret(value, Kind.NUMBER)
        case Kind.NUMBER:
            return _NUMBER.fullmatch(value) is not None
        case Kind.ACCOUNT:
            return _ACCOUNT.fullmatch(value) is not None
        case Kind.KEY:
            return (looks_random(value) or _is_strong_password(value)) and is_inert(value)
        case Kind.TOKEN:
            return len(value) > _LONGEST_SYMBOL and not is_words(value) and is_inert(value)
        case _:
            return (len(value) > 3 or not value.isdigit()) and is_inert(value)


def is_doubtful(value: str, kind: Kind) -> bool:
    """Whether a value that a card had to show may be a secret all the same, such as a password shaped like a host."""
    return "⟦" not in value and (_is_literal(value) if kind is Kind.PASSWORD else _is_secret(value, kind))


def _is_literal(value: str) -> bool:
    return any(map(str.isalnum, value)) and value.lower() not in DECIDING and not _REFERENCE.fullmatch(value)


def is_inert(value: str) -> bool:
    """Whether a value can be hidden without hiding where the action goes, what it runs or what it chooses."""
    if not _is_literal(value) or _HOST.fullmatch(value) or _CODE.search(value):
        return False
    # Base64 has slashes too, but no words between them.
    return not (_PATH.fullmatch(value) and (_PATH_WORD.search(value) or value.islower() or not looks_random(value)))


def is_words(value: str) -> bool:
    """Such as `expired`, `WBTC`, `oauth2` or `prod-db-01`; not `hunter2`."""
    parts = _SEPARATOR.split(value[:_SAMPLE].strip("."))
    for part in parts:
        word = _WORD.fullmatch(part)
        if word is None or (len(part) > 19 and (part.islower() or part.isupper())):
            return False
        digits = len(word[1])
        if 0 < digits < len(part) and len(parts) < 3 and (digits > 2 or (len(parts) == 1 and len(part) > 6)):
            return False
    return not looks_random(value) and not any(map(_is_jumble, parts))


def _is_jumble(part: str) -> bool:
    """Such as `KvCiSG`: too many capitals for `camelCase`."""
    return len(_HUMP.findall(part)) >= 2 and sum(map(str.isupper, part)) * 3 > len(part)


def looks_random(value: str) -> bool:
    """Random text keeps changing between capitals, small letters, digits and signs."""
    sample = value[:_SAMPLE]
    return len(sample) >= 8 and len(_CHANGE.findall(sample)) >= max(3, len(sample) / 7)


def _is_strong_password(value: str) -> bool:
    """Such as `Summer2024!`."""
    return len(value) >= 8 and " " not in value and all(re.search(it, value) for it in ("[a-z]", r"\d", r"[!#$%^*@+]"))


def spreads(place: Place) -> bool:
    """Whether a secret is so unlike any word or name that it is the same secret wherever it stands."""
    if place.kind in (Kind.ACCOUNT, Kind.NUMBER, Kind.PIN):
        return len(place.value) >= 9
    return looks_random(place.value) or _is_strong_password(place.value)
