"""A requester in a process of its own, to be killed: `python requester.py ARGS_AS_JSON EFFECTS_FILE`.

It prints each step that it reaches. It goes on to report once its standard input is closed.
"""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from sayso import Gate, NotApproved
from sayso.errors import Refused, Unreachable
from sayso.records import Claim, Request

_WORK_SECONDS = 0.02  # between the claim and the side effect


def main(args: dict[str, Any], effects_file: Path) -> None:
    gate = Gate()
    with suppress(NotApproved):  # as when the process before this one has spent the approval
        claim = _obtain(gate, args)
        print("claimed", claim.request.id, flush=True)
        time.sleep(_WORK_SECONDS)
        with effects_file.open("a") as effects:
            effects.write(json.dumps(claim.action) + "\n")
        sys.stdin.read()
        _report(gate, claim.request)


def _obtain(gate: Gate, args: dict[str, Any]) -> Claim:
    def announce(request: Request) -> None:
        print("waiting", request.id, flush=True)

    while True:
        with suppress(Unreachable):
            return gate.ask("refund", args, target="shop", key=f"order {args['order']}", on_pending=announce)


def _report(gate: Gate, request: Request) -> None:
    while True:
        with suppress(Unreachable):
            with suppress(Refused):  # the repeat of a report whose reply was lost
                gate.report(request, ok=True)
            return


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), Path(sys.argv[2]))
