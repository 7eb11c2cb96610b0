"""The proxy's command line."""

import argparse
import asyncio
import hashlib
import math
import os
from collections.abc import Sequence
from pathlib import Path

from sayso.arguments import Parser
from sayso.mcp.approvals import Settings
from sayso.mcp.paths import folders_of
from sayso.mcp.stdio import serve

DEFAULT_HOLD = 3.0  # With a slow last poll, still under the 5 s that the strictest client allows a call.


def main(argv: Sequence[str], program: str) -> int:
    parser = _parser(program)
    options = parser.parse_args(argv)
    command = options.server[1:] if options.server[:1] == ["--"] else options.server
    if not command:
        parser.error("Put -- and the server's command after the options.")
    name = options.name or _name_of(command)
    settings = Settings(name, options.prefix, options.hold, options.expires_in, options.workflow, folders_of(command))
    return asyncio.run(serve(command, settings))


def _parser(program: str) -> Parser:
    description = (
        "Run an MCP server, and ask before each of its tool calls.\n\nSERVER is a command that speaks MCP on stdio."
    )
    parser = Parser(program, "-- SERVER...", description, allow_abbrev=False)
    add = parser.options.add_argument
    add("--name", help="What cards and rules call this server: the target of its requests.")
    add("--prefix", default="", metavar="TEXT", help="Put this before each tool's name at the gate.")
    add(
        "--hold",
        type=_seconds,
        default=DEFAULT_HOLD,
        metavar="SECONDS",
        help="How long a call waits before it is answered as pending. The default is %(default)g.",
    )
    add(
        "--expires-in",
        type=_seconds,
        metavar="SECONDS",
        help="Let a request expire after this long, if that is sooner than its route says.",
    )
    add("--workflow", metavar="NAME", help="Name the run, so that its requests outlive this process.")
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
