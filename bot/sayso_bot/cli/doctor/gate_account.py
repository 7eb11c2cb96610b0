"""Finds out whether the gate runs under another account than the caller's."""

import os
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from sayso.address import locate
from sayso.errors import Unreachable

_LISTENING = "0A"


def separation() -> str | None:
    """What the gate runs in, if that is shown to be apart from the caller."""
    try:
        url = urlsplit(locate(None, None).url)
        if not _is_this_machine(str(url.hostname)):
            return "the network"
    except (Unreachable, OSError):
        return None
    owners = _owners_of(url.port or socket.getservbyname(url.scheme))
    return "a separate account" if owners and os.getuid() not in {0, *owners} else None


def _is_this_machine(name: str) -> bool:
    """Only an address of this machine can be bound."""
    for family, kind, _, _, address in socket.getaddrinfo(name, 0, type=socket.SOCK_STREAM):
        with suppress(OSError), socket.socket(family, kind) as probe:
            probe.bind(address)
            return True
    return False


def _owners_of(port: int) -> set[int]:
    """The ids of the users who listen on it, where the system lists them."""
    tables = (table.read_text().splitlines()[1:] for table in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table)
    return {int(row[7]) for row in rows if row[3] == _LISTENING and row[1].endswith(f":{port:04X}")}
