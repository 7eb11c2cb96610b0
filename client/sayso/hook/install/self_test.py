"""Runs an installed command line as its host would, to show that it fails closed and that it finds the gate."""

import json
import os
import socket
import subprocess
from pathlib import Path

from sayso.errors import SaysoError
from sayso.hook.dialects import HOSTS

# The gate checks the key, and then turns down a body with a NUL in it. So nothing is stored, and nobody is asked.
_CALL = {"tool_name": "sayso_self_test", "tool_input": {"text": "\0"}, "session_id": "self-test"}
_GATES_ANSWER = "A string holds NUL"
_PATIENCE = 30
_ANY_REASON = "REASON"


def self_test(host: str, event: str, command: str) -> None:
    """Print each check that passes, and raise at the first that fails."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        no_gate = {"SAYSO_URL": f"http://127.0.0.1:{unused.getsockname()[1]}", "SAYSO_KEY": "self-test"}
        _denial(host, event, command, no_gate)
    print("ok  It denies when the gate cannot be reached.")

    if _GATES_ANSWER not in (reason := _denial(host, event, command, {})):
        raise SaysoError(
            f"The hook is installed, but it denies every call until the gate accepts it. It says: {reason}"
        )
    print("ok  It reaches the gate, which accepts its key. Nobody was asked.")


def _denial(host: str, event: str, command: str, env: dict[str, str]) -> str:
    """The reason with which the hook denies the test call, in its host's form."""
    call = json.dumps(_CALL | {"hook_event_name": event, "cwd": str(Path.cwd())})
    try:
        ran = subprocess.run(
            ["/bin/sh", "-c", command],
            input=call,
            env=os.environ | env,
            capture_output=True,
            text=True,
            timeout=_PATIENCE,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SaysoError(f"The hook is installed, but gave no answer in {_PATIENCE} seconds.") from None
    start, end = json.dumps(HOSTS[host].dialects[event].deny(_ANY_REASON)).split(json.dumps(_ANY_REASON))
    output = ran.stdout.strip()
    if ran.returncode or not (output.startswith(start) and output.endswith(end)):
        raise SaysoError(f"The hook is installed, but did not deny the test call: {ran.stderr.strip() or output}")
    return str(json.loads(output.removeprefix(start).removesuffix(end)))
