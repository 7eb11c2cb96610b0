"""What a gate with no configuration makes for itself, and what a starting gate tells its owner."""

import shlex
import shutil
import sys
from pathlib import Path

from sayso.home import REQUESTER_KEY_FILE
from sayso_bot.server.state import local_requester_key, write_private
from sayso_gate.features.people import sign_in
from sayso_gate.rules.config.callers import LOCAL_REQUESTER
from sayso_gate.services import Services

OWNER = "owner"

_CONFIG = f"""\
# Sayso's configuration, and the only source of rights.

# Clients on this machine use this key when they are given none. It can ask, and never decide.
[requesters.{LOCAL_REQUESTER}]
key = "file:{REQUESTER_KEY_FILE}"

# Answers in the web inbox, and needs no key for that: `sayso link` prints a sign-in link.
[reviewers.{OWNER}]
"""


def create_owner(path: Path) -> None:
    """Write the first configuration."""
    local_requester_key(path.parent)
    write_private(path, _CONFIG)


async def welcome(services: Services) -> str:
    link = await services.sign_ins.new_link(OWNER)
    return (
        f"\nSign in to your inbox. This link works once, within {sign_in.LINK_MINUTES} minutes:\n\n    {link}\n\n"
        f"Then ask for something in another terminal, and approve it in the inbox:\n\n"
        f"    {_command()} run -- echo hello\n"
    )


async def welcome_back(services: Services, config_path: Path | None) -> str:
    """Holds no link, since a service's output ends up in logs."""
    if services.rights.config.sign_on:
        return f"The inbox is at {await services.sign_ins.base_url()}/inbox, with single sign-on."
    reviewer = "" if len(services.rights.config.reviewers) == 1 else " REVIEWER"
    option = f" --config {shlex.quote(str(config_path))}" if config_path else ""
    return (
        f"The inbox is at {await services.sign_ins.base_url()}/inbox. To sign in: {_command()} link{reviewer}{option}"
    )


def _command() -> str:
    return "sayso" if shutil.which("sayso") else shlex.quote(str(Path(sys.executable).with_name("sayso")))
