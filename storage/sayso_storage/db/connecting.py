"""The one way to connect to Postgres.

The embedded server's socket is in /tmp. Once a cleaner has removed its folder, any account can make one of that name
and pose as the server. So the name says whose the folder must be, and whoever has the URL can check.
"""

import os
import re
from pathlib import Path
from typing import Any

import asyncpg

CONNECT_SECONDS = 5

# A socket's path holds about 100 bytes, which rules out both the data folder and TMPDIR.
RUNTIME_ROOT = Path("/tmp")
RUNTIME_PREFIX = "sayso-pg-"
_RUNTIME_FOLDER = re.compile(rf"{RUNTIME_ROOT}/{RUNTIME_PREFIX}[\w-]+\.uid(\d+)")


async def connect(url: str, **options: Any) -> "asyncpg.Connection[Any]":
    require_own_folder(url)
    connection: asyncpg.Connection[Any] = await asyncpg.connect(url, timeout=CONNECT_SECONDS, **options)
    try:
        require_own_folder(url)  # it may have changed hands meanwhile
    except OSError:
        connection.terminate()
        raise
    return connection


def runtime_suffix(owner: int) -> str:
    return f".uid{owner}"


def require_own_folder(address: str) -> None:
    """If a URL or a path names the embedded server's folder, raise `OSError` unless it is there, and ours."""
    if (named := _RUNTIME_FOLDER.search(address)) and os.lstat(named[0]).st_uid not in (int(named[1]), os.geteuid()):
        raise PermissionError(f"Another account has taken {named[0]}. Restart the gate, which picks a new name.")
