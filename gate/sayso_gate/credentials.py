"""The one place where a credential's value is read to be handed out."""

from sayso_gate.config import Config
from sayso_gate.errors import Conflict
from sayso_gate.lifecycle import readable_contents
from sayso_storage.records import Request


def released(config: Config, claimed: Request) -> dict[str, str]:
    """The values that go with a winning claim. Rights are checked here too, since a repeat skips policy."""
    tool = config.tool(readable_contents(claimed).action["tool"])
    for name in claimed.release:
        if name not in tool.release or claimed.requester not in config.credentials[name].requesters:
            raise Conflict("credential_not_allowed", f"{claimed.requester} may no longer have the credential {name}.")
    return {name: config.credentials[name].value.get_secret_value() for name in claimed.release}
