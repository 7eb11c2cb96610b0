"""Loopback ports for servers that start later, or more than once."""

import socket
import sys
import weakref


class ReservedPort:
    """A port that the system gives to nobody else while this object lives. Connections to it are refused until a
    server that sets SO_REUSEADDR, as most do, binds it.
    """

    def __init__(self) -> None:
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.number: int = holder.getsockname()[1]
        weakref.finalize(self, holder.close)
        if sys.platform != "linux":  # elsewhere, the server could not bind an address that is held
            holder.close()
