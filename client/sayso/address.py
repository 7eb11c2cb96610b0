"""Which gate to call, and with which key."""

import os
from typing import NamedTuple
from urllib.parse import urlsplit

from sayso.errors import Unreachable
from sayso.home import REQUESTER_KEY_FILE, URL_FILE, home_folder

_NO_LOCAL_GATE = "No local gate was found. Start one with `sayso serve`, or set SAYSO_URL and SAYSO_KEY."
_NOT_A_URL = "The gate's URL (SAYSO_URL) must look like http://127.0.0.1:8470 or https://gate.example."
_NO_LOCAL_KEY = "The local gate offers no requester key of its own. Set SAYSO_KEY."


class Address(NamedTuple):
    url: str
    key: str

    def __repr__(self) -> str:
        return f"<Address {self.url}>"  # Keeps the key out of tracebacks.


def locate(url: str | None, key: str | None) -> Address:
    """Take each of `url` and `key` from the argument, else the environment, else the local gate's files."""
    url = (url or os.environ.get("SAYSO_URL", "")).strip()
    key = (key or os.environ.get("SAYSO_KEY", "")).strip()
    if url and not key:
        raise Unreachable(
            "The gate's URL is set but no key is. Set SAYSO_KEY: the local gate's key is never sent elsewhere."
        )
    url = url or _read_local(URL_FILE, _NO_LOCAL_GATE)
    key = key or _read_local(REQUESTER_KEY_FILE, _NO_LOCAL_KEY)
    if not _is_gate_url(url):
        raise Unreachable(_NOT_A_URL)
    if not (key.isascii() and key.isprintable()):
        raise Unreachable("The key (SAYSO_KEY) holds characters that no key has. Copy it again.")
    return Address(url.rstrip("/"), key)


def _is_gate_url(url: str) -> bool:
    """Whether it is a web address with no login, query or fragment."""
    is_plain = url.isascii() and url.isprintable() and set(url).isdisjoint("@?# ")
    try:
        parts = urlsplit(url)
        return is_plain and parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _read_local(name: str, if_missing: str) -> str:
    path = os.path.join(home_folder(), name)
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace").removeprefix("\ufeff").strip()
    except OSError as error:
        raise Unreachable(f"{if_missing} ({path}: {error.strerror})") from None
