"""Every call of the client, written once and free of I/O (see `steps`). `Gate` and `AsyncGate` expose them."""

from sayso.batching import Batching
from sayso.questioning import Questioning
from sayso.reviewing import Reviewing


class Api(Batching, Questioning, Reviewing):
    """Claim an approved action and run it here, have the gate make the call, or ask a person a question."""
