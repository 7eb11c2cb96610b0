"""Every call of the client, written once and free of I/O (see `steps`). `Gate` and `AsyncGate` expose them."""

from sayso.calling import Calling
from sayso.claiming import Claiming


class Api(Claiming, Calling):
    """Both ways to have an approved action run: claim it and run it here, or have the gate make the call."""
