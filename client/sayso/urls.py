"""The little that the client does with URLs. Importing `urllib.parse` would slow each call of the hook by a tenth."""

from __future__ import annotations

from sayso.stdlib import NamedTuple

_DEFAULT_PORTS = {"http": "80", "https": "443"}


class GateUrl(NamedTuple):
    scheme: str
    authority: str
    host: str
    port: int
    path: str


def parse_gate_url(url: str) -> GateUrl:
    """Raises ValueError unless it is a web address with no login, query or fragment."""
    scheme, _, rest = url.partition("://")
    scheme, authority = scheme.lower(), rest.partition("/")[0]
    is_ipv6 = authority.startswith("[") and (authority.endswith("]") or "]:" in authority)
    host, _, port = authority[1:].removesuffix("]").partition("]:") if is_ipv6 else authority.partition(":")
    is_plain = url.isascii() and url.isprintable() and set(url).isdisjoint("@?# ") and set(host).isdisjoint("[]")
    if is_plain and host and (":" in host) == is_ipv6 and scheme in _DEFAULT_PORTS:
        port = port or _DEFAULT_PORTS[scheme]
        if port.isdecimal() and 0 < int(port) < 2**16:
            return GateUrl(scheme, authority, host, int(port), rest.removeprefix(authority))
    raise ValueError("not the URL of a gate")


def quoted(text: str, safe: str = "", errors: str = "strict") -> str:
    """`urllib.parse.quote`, which is imported only for text that needs it. Ids and digests do not."""
    if text.isascii() and (text.isalnum() or all(mark.isalnum() or mark in f"_-{safe}" for mark in set(text))):
        return text
    from urllib.parse import quote

    return quote(text, safe, errors=errors)
