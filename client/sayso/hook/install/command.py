"""`sayso hook install` and `sayso hook uninstall`, which `sayso-hook` has too."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from sayso.arguments import Parser
from sayso.errors import SaysoError
from sayso.hook.install.host import Host
from sayso.hook.install.hosts import HOST_TYPES
from sayso.hook.install.installer import Choices, Installer
from sayso.hook.options import LONGEST_WAIT

_PURPOSES = {
    "install": "Add the hook to a coding agent's settings, and test it. Options not given stay as they were.",
    "uninstall": "Take the hook out of a coding agent's settings.",
}


def main(verb: str, arguments: Sequence[str], program: str) -> int:
    """Return the exit status."""
    parser = _parser(verb, program)
    given = parser.parse_args(arguments)
    host = HOST_TYPES[given.host](Path.cwd())
    installer = Installer(host, given.settings.absolute() if given.settings else host.file(in_project=given.project))
    try:
        if verb == "install":
            installer.install(_choices(given, parser, host))
        else:
            installer.uninstall()
    except (SaysoError, OSError) as error:
        sys.stdout.flush()
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


def _parser(verb: str, program: str) -> Parser:
    description = f"{_PURPOSES[verb]}\n\nAGENT is one of {', '.join(HOST_TYPES)}."
    parser = Parser(f"{program} {verb}", "AGENT", description)
    parser.add_argument(
        "host", metavar="AGENT", choices=HOST_TYPES, type=lambda name: name.strip().lower(), help=argparse.SUPPRESS
    )
    where = parser.options.add_mutually_exclusive_group()
    where.add_argument("--project", action="store_true", help="Use this folder's settings, not the user's.")
    where.add_argument("--settings", type=Path, metavar="FILE", help="Use this settings file.")
    if verb != "install":
        return parser
    add, switch = parser.options.add_argument, argparse.BooleanOptionalAction
    mode = parser.options.add_mutually_exclusive_group()
    mode.add_argument("--every-call", action=switch, help="Gate every call, not only those the agent would ask about.")
    mode.add_argument("--event", help="PreToolUse means --every-call, and PermissionRequest --no-every-call.")
    add("--wait", type=_wait, metavar="SECONDS", help="How long a call waits, or `unlimited`.")
    add("--sandbox", action=switch, help="Switch the agent's sandbox on if it is off, without asking.")
    add("--hide-gate", action="store_true", help="For Codex, hide the gate's files from its sandbox.")
    add("--config", type=Path, metavar="FILE", help="A gate's configuration to hide besides SAYSO_HOME.")
    return parser


def _wait(text: str) -> float:
    text = text.strip().lower()
    if text == "unlimited":
        return float("inf")
    if not (text.isdecimal() and int(text) <= LONGEST_WAIT):
        raise argparse.ArgumentTypeError(f"must be from 0 to {LONGEST_WAIT}, or `unlimited`")
    return int(text)


def _choices(given: argparse.Namespace, parser: Parser, host: Host) -> Choices:
    every_call = given.every_call
    if given.event is not None:
        events = host.deciding_events
        if given.event not in events:
            parser.error(f"--event must be {' or '.join(events)} for {host.name}")
        every_call = given.event != "PermissionRequest"
    if not host.forwards_prompts and every_call is False:
        parser.error(f"a hook cannot answer the prompts of {host.title}, so every call is gated")
    if not host.forwards_prompts and (given.sandbox or given.hide_gate):
        parser.error(f"{host.title} has no sandbox that the hook can work with. See `sayso service install`")
    return Choices(every_call, given.wait, given.sandbox, given.hide_gate, given.config)
