"""A tool's `call`, a remote MCP server, and the header that carries their credentials."""

import hashlib
import re
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from sayso_gate.rules.callbacks import origin, parse
from sayso_gate.rules.config.values import ANY_CASE, Section
from sayso_gate.rules.urls import PLACEHOLDER

DEFAULT_HEADER = "Authorization: Bearer {value}"

_HEADER = re.compile(r"([\w-]+) *:[ -~]*\{value\}[ -~]*", re.ASCII)
_OWN_HEADERS = {"host", "connection", "content-length", "content-type", "transfer-encoding", "idempotency-key"}
_PRIVATE_NETWORKS = tuple(
    map(
        ip_network, ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "::1", "fc00::/7")
    )
)
# A name with no dot, as containers have, or one under a suffix that the public DNS does not serve.
_PRIVATE_NAME = re.compile(r"[a-z][\w-]*|.+\.(?:localhost|local|internal|home\.arpa|svc)")


def check_upstream_url(text: str) -> str:
    url = parse(text)
    if url.scheme.lower() == "http" and not _is_private((url.raw_host or "").lower()):
        raise ValueError("plain http is accepted only for loopback and private hosts; use https")
    return text


def _is_private(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return _PRIVATE_NAME.fullmatch(host) is not None
    return any(address in network for network in _PRIVATE_NETWORKS)


def _check_template(template: str) -> str:
    address, _, query = template.partition("?")
    parts = address.split("/")
    if "://" in address and "{" in "".join(parts[:3]) + query:
        raise ValueError("a placeholder may stand only in the path, not in the host or the query")
    if any(part.count("{") > 1 or re.search(r"%\w?\{", part) for part in parts):
        raise ValueError("give each placeholder a path segment of its own")
    example = PLACEHOLDER.sub("x", template)
    if "{" in example or "}" in example:
        raise ValueError("write a placeholder as a parameter's name in braces, like {order}")
    check_upstream_url(example)
    return template


def check_header(header: str) -> str:
    if not (found := _HEADER.fullmatch(header)):
        raise ValueError(f'write one line of ASCII with a name, a colon and {{value}}, like "{DEFAULT_HEADER}"')
    if found[1].lower() in _OWN_HEADERS:
        raise ValueError(f"the gate sets {found[1]} itself; name another header")
    return header


class ToolCall(Section):
    method: Annotated[
        Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
        BeforeValidator(lambda word: word.strip().upper() if isinstance(word, str) else word),
    ]
    url: Annotated[str, AfterValidator(_check_template)]
    credential: str | None = None
    encoding: Annotated[Literal["json", "form"], ANY_CASE] = "json"


class McpServer(Section):
    url: Annotated[str, AfterValidator(check_upstream_url)]  # its path or query may hold a token
    credential: str | None = None

    @property
    def origin(self) -> str:
        return origin(parse(self.url))

    @property
    def url_hash(self) -> str:
        return _slow_hash(self.url)


@lru_cache(maxsize=1024)
def _slow_hash(url: str) -> str:
    """Slow, so that a token is not readily guessed from it."""
    return hashlib.scrypt(url.encode(), salt=b"sayso mcp url", n=2**13, r=8, p=1, dklen=16).hex()
