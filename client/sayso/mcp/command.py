"""The proxy's command line."""

import argparse
import asyncio
import hashlib
import math
import os
from collections.abc import Sequence
from pathlib import Path

from sayso.mcp.approvals import Settings
from sayso.mcp.paths import folders_of
from sayso.mcp.stdio import serve

DEFAULT_HOLD = 3.0  # With a slow last poll, still under the 5 s that the strictest client allows a call.


def main(argv: Sequence[str], program: str) -> int:
    parser = _parser(program)
    options = parser.parse_args(argv)
    command = options.server[1:] if options.server[:1] == ["--"] else options.server
    if not command:
        parser.error("give the server's command after --")
    name = options.name or _name_of(command)
    settings = Settings(name, options.prefix, options.hold, options.expires_in, options.workflow, folders_of(command))
    return asyncio.run(serve(command, settings))


def _parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        usage="%(prog)s [OPTIONS] -- SERVER...",
        description="Run an MCP server on stdio, and ask before each of its tool calls.",
        epilog="With only the client package, run `python -m sayso.mcp`. "
        "For a remote gate, set SAYSO_URL and SAYSO_KEY. It exits with the server's status, or 128 plus a signal.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--name", help="the target of its requests, for cards and rules (default: the program and a hash)")
    add("--prefix", default="", help="put this before each tool's name at the gate, if two servers share a name")
    add(
        "--hold",
        type=_seconds,
        default=DEFAULT_HOLD,
        metavar="SECONDS",
        help="how long a call waits before it is answered as pending (default: %(default)g)",
    )
    add("--expires-in", type=_seconds, metavar="SECONDS", help="let requests expire sooner than their route says")
    add("--workflow", help="name the run, so that its requests outlive this process")
    add("server", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return seconds


def _name_of(command: Sequence[str]) -> str:
    """Tells apart two servers that `npx` starts, without showing their arguments, which may hold secrets."""
    fingerprint = hashlib.sha256(os.fsencode("\0".join(command))).hexdigest()[:8]
    return f"{Path(command[0]).name}-{fingerprint}"
