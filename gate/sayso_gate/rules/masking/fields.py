"""Finds the values that a name marks as secrets in a file, a header, a query or prose: `password: x`, `<token>x`.

Every pattern consumes what it scans or is bounded, which keeps the time linear on hostile text.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import re
from collections.abc import Iterator

from sayso_gate.rules.masking.tables import LEADS, PROSE, PROSE_LEADS, Formats, Kind, kind_of
from sayso_gate.rules.masking.values import NEXT_COMMAND, SCHEME, Place, is_words, looks_random

_SHORT = 200  # characters: a value that is no longer may be searched again for fields of its own

_FIELD = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)(?P<quote>\\?["']\]?|\]|(?!))?+
    (?P<sign>=(?![=>]|~[ /])|[ \t]*+(?:=>|:=|\?=|<-(?=[ ]))[ \t]*+|[ \t]++=(?![=~])[ \t]*+
    |[ \t]?:(?!:)[ \t]*+|>(?:<!\[CDATA\[)?|[ \t]++)""",
    re.X,
)
_QUOTED = re.compile(
    r"""[bru@]?(?:"((?:[^"\\\n]|\\.|(?!))*+)"|'((?:[^'\\\n]|\\.|''|(?!))*+\\?)'|\\"((?:[^"\\\n]|\\[^"]|(?!))*+)\\")(?!\w)"""
)
# A bare value ends at a space, or at a sign that closes it or that starts another field or a command.
_BARE = re.compile(
    rf"""(?![\[{{(]["'{{\[\s]|[|>][+-]?\s)(?:(?!
        [,;&][A-Za-z][A-Za-z_.-]{{1,40}}+(?:\ [A-Za-z]{{2,20}}+)?=
        | [;&|<>`]{{1,2}}{NEXT_COMMAND} | \$\([a-z]{{2}} | </[A-Za-z]
        | (?:[,;]|&&|\|\||\\?["'][,;)\]}}]{{0,4}}+|\]\]>\S{{0,80}}+)(?:\s|\Z)
        | ["'],["'] | \\n(?:[A-Za-z_]{{3}}|["']|\Z)
    )\S|(?!))++""",
    re.X,
)
_PHRASE = re.compile(r"[a-z]++(?: [a-z]++|(?!)){2,23}+(?=[ \t]*+(?:[\r\n]|\Z))")
_ELEMENT_TEXT = re.compile(r"[^<\n]++(?=</)")
_EXPRESSION = re.compile(r"[!&*$]?([A-Za-z_][\w.]{2,80}+)(?:[(\[]|<[A-Za-z]|->|::|\?\.)")
_STARTS_LINE = re.compile(r"""(?:\A|\n|\\n|["'])[\ufeff \t+#>-]*+(?:(?:export|ENV|ARG|set|define) |//\S*:)?["']?\Z""")
_IN_SQL = re.compile(r"(?:\b(?:where|and|or|on|having)|\bupdate \S++ set)[\s(]++\Z", re.I)
_ENDS_LINE = re.compile(r"""[ \t]*+(?:[\r\n#"']|\\n|\Z)""")
_COOKIE = re.compile(r""" ?[\w.-]++=((?:(?!\$[({])[^\s;&|"'`<>()\\]|(?!))++);?""")
_SECRET_MANIFEST = re.compile(r"""kind["']?: *+["']?Secret\b""")
_DATA_BLOCK = re.compile(r"^([+-]? *+)(?:data|stringData):[ \t\r]*+\n((?:(?:\1|[+-]) [^\n]*+\n?|(?!))++)", re.M)
_ENTRY = re.compile(r"^[+-]? ++[\w.-]++: ++", re.M)


def fields_in(text: str) -> Iterator[tuple[int, Place]]:
    """Each place, after the position of the sign that leads to it."""
    yield from _named(text)
    yield from _led(text, LEADS)
    if _SECRET_MANIFEST.search(text):
        yield from _manifest_data(text)


def named_in_sentences(text: str) -> Iterator[Place]:
    """Such as `CVV 123`, which only prose may be read for."""
    return (place for _, place in _led(text, PROSE_LEADS))


def _led(text: str, leads: Formats) -> Iterator[tuple[int, Place]]:
    for lead in leads.hinted_in(text):
        done = 0
        for match in lead.pattern.finditer(text):
            kind = lead.kind or kind_of(match["name"])
            if kind and match.lastgroup == "secret":
                yield match.start("secret") - 1, Place(*match.span("secret"), match["secret"], kind)
            elif kind and match.end() >= done and (place := _value(text, match.end(), kind, bare_kind=kind)):
                done = place.end
                yield match.end() - 1, place


def cookies_in(text: str, start: int) -> Iterator[Place]:
    while cookie := _COOKIE.match(text, start):
        yield Place(*cookie.span(1), cookie[1], Kind.TOKEN)
        if not cookie[0].endswith(";"):
            return
        start = cookie.end()


def _named(text: str) -> Iterator[tuple[int, Place]]:
    position = 0
    while field := _FIELD.search(text, position):
        position = field.end()
        if not (kind := kind_of(field["name"])):
            continue
        is_jar = field["name"].lower().endswith("cookie")
        cookies = list(cookies_in(text, position + text.startswith(("'", '"'), position))) if is_jar else []
        for place in cookies or filter(None, [_value_of(field, kind)]):
            yield place.start - 1 if cookies else field.start("sign"), place
            if cookies or place.end - place.start > _SHORT:
                position = place.end


def _value_of(field: re.Match[str], kind: Kind) -> Place | None:
    """The less the text around it reads as a setting, the more the value must look like a secret."""
    text, start, name, sign = field.string, field.end(), field["name"], field["sign"].strip()
    before = text[max(field.start() - 80, 0) : field.start()]
    if sign.startswith(">"):
        if not before.endswith("<") and not re.search(r"<\w{1,20}:\Z", before):
            return None
        element = _ELEMENT_TEXT.match(text, start)
        return Place(*element.span(), element[0], kind) if element else _value(text, start, kind, bare_kind=kind)
    starts_line = _STARTS_LINE.search(before) is not None
    if not sign:  # `requirepass x`, but not `kubectl delete secret x`
        if kind is not Kind.PASSWORD and not (starts_line and "_" in name) and not SCHEME.match(text, start + 1):
            return None
        kind = _at_most(kind, Kind.TOKEN if starts_line and name != "passwd" else Kind.KEY)
        return _value(text, start, kind, bare_kind=kind)
    if field["sign"] == ":" and not (starts_line or field["quote"] or name[0].isupper()):
        return _value(text, start, kind, bare_kind=None)  # a branch, an image's tag or a resource
    if _IN_SQL.search(before):
        return _value(text, start, kind, bare_kind=_at_most(kind, Kind.KEY))  # a bare word is a column
    if before.endswith("/") and not before.endswith(" /"):
        return _value(text, start, Kind.KEY, bare_kind=None)  # a path
    if name == "PASS" and sign == ":":
        kind = Kind.KEY  # a test's verdict
    if name.lower() == "key" and not before.endswith(("?", "&")):
        return _not_an_identifier(_value(text, start, kind, bare_kind=kind))
    if field["sign"] == "=" and (before.endswith(("?", "&", ";")) or name.isupper()):
        return _value(text, start, kind, bare_kind=kind, name=name)
    is_header = name[0].isupper() and (field["sign"] == ":" or SCHEME.match(text, start))
    loose = _at_most(kind, Kind.TOKEN if starts_line or is_header or field["sign"] == "=" else Kind.KEY)
    place = _value(text, start, kind, bare_kind=loose, name=name)
    if place and starts_line and place.kind is not kind:
        return _whole_line(text, place, kind, sign=field["sign"])
    return place


def _whole_line(text: str, place: Place, kind: Kind, *, sign: str) -> Place:
    """Plain words are a password if they are all that the line sets, and no variable's name or description."""
    phrase = _PHRASE.match(text, place.start) if sign != "=" else None
    if phrase and PROSE.isdisjoint(phrase[0].split()):
        return Place(*phrase.span(), phrase[0], kind)
    is_variable = (
        ("_" in place.value and sign.startswith(" ")) or "." in place.value or place.value.lower() in place.name.lower()
    )
    return place._replace(kind=kind) if _ENDS_LINE.match(text, place.end) and not is_variable else place


def _value(text: str, start: int, kind: Kind, *, bare_kind: Kind | None, name: str = "") -> Place | None:
    if quoted := _QUOTED.match(text, start):
        start, end = quoted.span(quoted.lastindex or 0)
        if scheme := SCHEME.match(text, start, end):
            start = scheme.end()
        return Place(start, end, text[start:end], kind, name)
    if scheme := SCHEME.match(text, start):
        start = scheme.end()
    bare = _BARE.match(text, start) if bare_kind else None
    if not bare or not bare_kind:
        return None
    value = bare[0]
    if value[-1] in ")]}." and not any(opening in value for opening in "([{"):
        value = value.rstrip(")]}.") if is_words(value.rstrip(")]}.")) else value
    expression = _EXPRESSION.match(value)
    is_code = (value[:1] in ("'", '"') and not looks_random(value)) or (expression and is_words(expression[1]))
    return Place(start, start + len(value), "" if is_code else value, bare_kind, name)


def _at_most(kind: Kind, limit: Kind) -> Kind:
    return limit if kind is Kind.PASSWORD or (kind is Kind.TOKEN and limit is Kind.KEY) else kind


def _not_an_identifier(place: Place | None) -> Place | None:
    return place if not place or may_be_key(place.value) else place._replace(value="")


def may_be_key(value: str) -> bool:
    """A bare `key` more often says which row or object is meant, by a name, a hash or a UUID."""
    return len(value) >= 16 and not value.islower() and not value.isupper()


def _manifest_data(text: str) -> Iterator[tuple[int, Place]]:
    """Every value of a Kubernetes Secret."""
    for block in _DATA_BLOCK.finditer(text):
        for entry in _ENTRY.finditer(text, *block.span(2)):
            if place := _value(text, entry.end(), Kind.TOKEN, bare_kind=Kind.TOKEN):
                yield entry.end() - 1, place
