"""Where a callback may go. A URL that two programs could read in two ways goes nowhere."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from yarl import URL

_PLAIN_URL = re.compile(
    r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:[/?][\w.~!$&'()*+,;=:@%/?\[\]|{}-]*)?",
    re.ASCII | re.IGNORECASE,
)
_LEADS_ELSEWHERE = re.compile(r"\.\.|[\\%\x00-\x1f]")  # in a decoded path, where a `%` means that it was encoded twice


def parse(text: str) -> URL:
    """The URL exactly as written, since its query may be signed. The text of a ValueError never quotes it."""
    if not _PLAIN_URL.fullmatch(text):
        raise ValueError("write a whole http:// or https:// URL in ASCII, with no user name, space, backslash or #")
    try:
        url = URL(text, encoded=True)
        origin(url)
    except ValueError:
        raise ValueError("the URL's host or port is not valid") from None
    if _LEADS_ELSEWHERE.search(unquote(url.raw_path)):
        raise ValueError("the URL's path must not hold `..`, a backslash or a percent sign, even encoded")
    return url


def check_prefix(text: str) -> str:
    if parse(text).raw_query_string:
        raise ValueError("a prefix ends with its path; remove the `?` and what follows")
    return text


def origin(url: URL) -> str:
    """Scheme, host and port: the part that holds no secret."""
    return f"{url.scheme}://{url.host_subcomponent}:{url.port}".lower()


def is_under(url: URL, prefixes: Iterable[str]) -> bool:
    """Whole segments must match, so `/hooks` covers `/hooks/1` and not `/hooks-admin`."""
    return any(
        origin(url) == origin(prefix) and f"{url.raw_path}/".startswith(f"{prefix.raw_path.rstrip('/')}/")
        for prefix in map(parse, prefixes)
    )
