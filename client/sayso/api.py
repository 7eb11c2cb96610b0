"""Every call of the client, written once and free of I/O (see `steps`). `Gate` and `AsyncGate` expose them."""

from sayso.calling import Calling
from sayso.claiming import Claiming
from sayso.questioning import Questioning


class Api(Claiming, Calling, Questioning):
    """Claim an approved action and run it here, have the gate make the call, or ask a person a question."""
