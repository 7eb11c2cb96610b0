"""Which gate to call, and with which key."""

from __future__ import annotations

import os

from sayso.errors import Unreachable
from sayso.home import REQUESTER_KEY_FILE, URL_FILE, home_folder
from sayso.stdlib import NamedTuple
from sayso.urls import parse_gate_url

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
    try:
        parse_gate_url(url)
    except ValueError:
        raise Unreachable(_NOT_A_URL) from None
    if not (key.isascii() and key.isprintable()):
        raise Unreachable("The key (SAYSO_KEY) holds characters that no key has. Copy it again.")
    return Address(url.rstrip("/"), key)


def _read_local(name: str, if_missing: str) -> str:
    path = os.path.join(home_folder(), name)
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace").removeprefix("\ufeff").strip()
    except OSError as error:
        raise Unreachable(f"{if_missing} ({path}: {error.strerror})") from None
