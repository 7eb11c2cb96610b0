"""Where a callback may go, and how it is signed. A URL that two programs could read in two ways goes nowhere."""

import hmac
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from datetime import datetime
from urllib.parse import unquote

from pydantic import SecretStr
from yarl import URL

_PLAIN_URL = re.compile(
    r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:[/?][\w.~!$&'()*+,;=:@%/?\[\]|{}-]*)?",
    re.ASCII | re.IGNORECASE,
)
_LEADS_ELSEWHERE = re.compile(r"\.\.|[\\%\x00-\x1f]")  # in a decoded path, where a `%` means that it was encoded twice


_SECRET = re.compile(r"(?:whsec_)?((?:[A-Za-z0-9+/]{4}){5,}(?:[A-Za-z0-9+/]{2,3})?)={0,2}")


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


def check_secret(secret: SecretStr) -> SecretStr:
    _key(secret)
    return secret


def headers(secret: SecretStr | None, message_id: str, now: datetime, body: bytes) -> dict[str, str]:
    """As Standard Webhooks defines them. With no secret they are unsigned, and a careful receiver refuses."""
    timestamp = int(now.timestamp())
    unsigned = {"webhook-id": message_id, "webhook-timestamp": str(timestamp)}
    if secret is None:
        return unsigned
    signature = hmac.digest(_key(secret), f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return unsigned | {"webhook-signature": f"v1,{b64encode(signature).decode()}"}


def _key(secret: SecretStr) -> bytes:
    match = _SECRET.fullmatch(secret.get_secret_value())
    if match is None:
        raise ValueError('write "whsec_" followed by the output of `openssl rand -base64 32`')
    return b64decode(match[1] + "==")
