"""Finds the secrets that their own form gives away: known tokens, private keys, and passwords in URLs.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import re
from collections.abc import Iterator

from sayso_gate.rules.masking.tables import COMMANDS, TOKENS, Kind
from sayso_gate.rules.masking.values import Place, Span, looks_random

_DOMAIN_GOES_ON = re.compile(r"[\w-]{0,63}+\.[^\W_]")
_ENDS_AS_DOMAIN = re.compile(
    r"\w\.(?:[a-z]{2,24}|[A-Z]{2,6}|xn--[\w-]{1,59})(?![\w-])|\d\.\d{1,3}\.\d{1,3}\.\d|localhost"
)
_HOST = re.compile(r"""://(?:[^\s/?#\\"'@;|&]*+@|(?!))*+([\w.:\[\]-]*+)""")
_USER_AND_REST = re.compile(r"""://([^\s/?#\\"':;|&]*+):((?:(?!://)[^\s"']|(?!))*+)""")
_PORT_OR_PATH = re.compile(r"\d*+[/?#\\]")
_ONLY_USER = re.compile(r"://([\w+=!-]{12,}+)@")
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(.*?)(?:-----END |\Z)", re.S)
_KEY_LINE = re.compile(r"\\[nr]|(?P<line>[A-Za-z0-9+/]++=*+)")


def tokens_in(text: str) -> Iterator[Place]:
    """None holds shell syntax, and none is part of a domain name."""
    for token in TOKENS.hinted_in(text):
        for match in token.pattern.finditer(text):
            start, end = match.span(match.lastgroup or 0)
            if not _DOMAIN_GOES_ON.match(text, end) and not _ENDS_AS_DOMAIN.search(text, start, end):
                yield Place(start, end, text[start:end], Kind.CERTAIN)
    for start, end in _key_lines(text):
        yield Place(start, end, text[start:end], Kind.CERTAIN)


def hosts_in(text: str) -> list[Span]:
    passwords = {place.start for place in url_passwords(text)}
    # With a slash in the password, the user's name would pass for the host.
    return [url.span(1) for url in _HOST.finditer(text) if url.start(1) + url[1].find(":") + 1 not in passwords]


def url_passwords(text: str) -> Iterator[Place]:
    if "@" not in text:
        return
    for url in _USER_AND_REST.finditer(text):
        password, *others = url[2].split("@", 8)
        is_web = text.endswith(("http", "https", "ws", "wss"), 0, url.start())
        may_be_host = is_web or "." in url[1] or not looks_random(password)
        if not others or (may_be_host and _PORT_OR_PATH.match(password)):
            continue
        for other in others[:-1]:
            # Parsers disagree on which @ ends the password, so what may be the host stays in sight.
            if _ENDS_AS_DOMAIN.search(other) or "/" in other:
                break
            password += f"@{other}"
        yield Place(url.start(2), url.start(2) + len(password), password, Kind.PASSWORD)
    for url in _ONLY_USER.finditer(text):
        yield Place(*url.span(1), url[1], Kind.KEY)


def _key_lines(text: str) -> Iterator[Span]:
    """The lines of private keys, one by one: a line break can end a comment, so it is never hidden."""
    for block in _KEY_BLOCK.finditer(text):
        follows_full_line = False
        for match in _KEY_LINE.finditer(text, *block.span(1)):
            if not (line := match["line"]):
                continue
            is_full = len(line) >= 24
            is_random = sum(map(str.isupper, line)) * 10 >= len(line) and "bin/" not in line and "////" not in line
            is_key = is_random if is_full else follows_full_line and len(line) % 4 == 0 and (is_random or "=" in line)
            if is_key and line.lower() not in COMMANDS and not _DOMAIN_GOES_ON.match(text, match.end()):
                yield match.span()
            follows_full_line = is_full and is_key
