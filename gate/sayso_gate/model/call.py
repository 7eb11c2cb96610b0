"""A call that the gate makes itself: where it goes, and what came of sending it."""

from msgspec import Struct


class Destination(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What an approval covers beside the action. It is stored, like a `Record`."""

    method: str
    url: str  # with the arguments filled in; of an MCP server only the origin, since the rest may hold a token
    template: str | None = None  # a declared tool's URL, as the configuration has it
    upstream: str | None = None  # the name of an MCP server
    url_hash: str | None = None  # of that server's whole URL
    tool: str | None = None  # as that server calls it
    schema: str | None = None  # a hash of that tool's input schema

    @property
    def kind(self) -> str:
        return "mcp" if self.upstream else "http"


class CallResult(Struct, frozen=True):
    """The upstream answered."""

    status: int
    body: str  # with the credential scrubbed
    cut: bool = False  # whether the body is only the start of the answer


class NotSent(Struct, frozen=True):
    """The call certainly had no effect."""

    cause: str  # a sentence for people, which holds nothing of the call


class Unknown(Struct, frozen=True):
    """The call may have taken effect."""

    cause: str


Outcome = CallResult | NotSent | Unknown
