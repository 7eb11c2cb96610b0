"""Fills a URL from arguments, so that none of them can change its host or the shape of its path."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import parse_qsl, quote, urlencode

from sayso_gate.model.amounts import amount_of, plain_digits
from sayso_gate.model.errors import Invalid
from sayso_gate.model.json import Json, to_json

PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
LONGEST_URL = 8000  # characters, which is what RFC 9110 asks every server to take

# Escaping these is not enough: some servers and proxies decode a path, once or twice, before they split it.
_NO_SEGMENT = re.compile(r"\A[.\s]*(?:;|\Z)|[/\\?#\x00-\x1f\x7f-\x9f\u2028\u2029]|%(?:[0-9a-f]{2}|u[0-9a-f]{4})", re.I)


def as_text(value: object) -> str:
    """An argument as a URL or a form holds it."""
    if isinstance(value, str):
        return value
    amount = amount_of(value)
    return to_json(value) if amount is None else plain_digits(amount)


def filled(template: str, args: Json) -> str:
    return _bounded(PLACEHOLDER.sub(lambda found: _segment(found[1], as_text(args[found[1]])), template))


def filled_with_masks(template: str, args: Json, masked: Json) -> str:
    """For reviewers. An argument that holds a secret stands as they see it elsewhere."""

    def shown(found: re.Match[str]) -> str:
        value = masked.get(found[1], found[0])
        return quote(as_text(value), safe="") if value == args[found[1]] else as_text(value)

    return PLACEHOLDER.sub(shown, template)


def form_of(args: Json) -> str:
    return urlencode({name: as_text(value) for name, value in args.items()}, quote_via=quote)


def with_query(url: str, args: Json) -> str:
    return _bounded(f"{url}{'&' if '?' in url else '?'}{form_of(args)}") if args else url


def fixed_among(template: str, names: Iterable[str]) -> list[str]:
    """The names that the URL's own query sets. A server might let an argument of that name override it."""
    fixed = {name.lower() for name, _ in parse_qsl(template.partition("?")[2], keep_blank_values=True)}
    return [name for name in names if name.lower() in fixed]


def _segment(name: str, text: str) -> str:
    # A server may fold look-alikes, such as the full-width slash, into the real thing.
    if len(text) <= LONGEST_URL and _NO_SEGMENT.search(unicodedata.normalize("NFKC", text)):
        raise Invalid(
            "bad_args",
            f"{name} fills one segment of the URL's path. It cannot be empty or only dots, "
            "or hold a slash, a backslash, ?, #, a percent escape or a control character.",
            field=name,
        )
    return quote(text[: LONGEST_URL + 1], safe="")


def _bounded(url: str) -> str:
    if len(url) > LONGEST_URL:
        raise Invalid("bad_args", f"The arguments make the URL longer than {LONGEST_URL:,} characters.")
    return url
