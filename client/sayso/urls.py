"""The little that the client does with URLs. Importing `urllib.parse` would slow each call of the hook by a tenth."""

from __future__ import annotations

import re

from sayso.stdlib import NamedTuple

_GATE_URL = re.compile(r"(\w+)://((?:\[([\w:.%-]+)]|([\w.-]+))(?::(\d{0,5}))?)(/[^@?# ]*)?")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class GateUrl(NamedTuple):
    scheme: str
    authority: str
    host: str
    port: int
    path: str


def parse_gate_url(url: str) -> GateUrl:
    """Raises ValueError unless it is a web address with no login, query or fragment."""
    if url.isascii() and url.isprintable() and (found := _GATE_URL.fullmatch(url)):
        scheme, authority, ipv6, name, port, path = found.groups("")
        if (default_port := _DEFAULT_PORTS.get(scheme.lower())) and 0 < (number := int(port or default_port)) < 2**16:
            return GateUrl(scheme.lower(), authority, ipv6 or name, number, path)
    raise ValueError("not the URL of a gate")


def quoted(text: str, safe: str = "", errors: str = "strict") -> str:
    """`urllib.parse.quote`, which is imported only for text that needs it. Ids and digests do not."""
    if text.isascii() and (text.isalnum() or all(mark.isalnum() or mark in f"_-{safe}" for mark in set(text))):
        return text
    from urllib.parse import quote

    return quote(text, safe, errors=errors)
