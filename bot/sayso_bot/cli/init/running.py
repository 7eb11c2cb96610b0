"""Whether this SAYSO_HOME's gate is running, and what it needs before a change is in force."""

import socket
from urllib.parse import urlsplit

from sayso.home import URL_FILE, home

RELOAD = "The running gate needs a reload for this: run `sayso reload`."
RESTART = "The running gate needs a restart for this: stop `sayso serve` and start it again, or restart its service."


def gate_is_running() -> bool:
    try:
        url = urlsplit((home() / URL_FILE).read_text("utf-8-sig").strip())
        socket.create_connection((url.hostname, url.port or 0), timeout=2).close()
    except (OSError, ValueError):
        return False
    return True
