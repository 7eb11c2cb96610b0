"""What remote MCP servers have said of their tools. All of it is the servers' own word, and none of it eases policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from sayso_gate.model.json import Json


class UpstreamTool(Struct, frozen=True, kw_only=True):
    name: str  # as the gate calls it: the server's name, an underscore, and the server's name for it
    description: str
    input_schema: Json
    schema_hash: str
    annotations: Json


class Listing(Struct, frozen=True):
    url: str  # where it came from
    tools: dict[str, UpstreamTool]
    left_out: tuple[str, ...] = ()  # in words for the operator


@dataclass(frozen=True)
class Listings:
    by_server: Mapping[str, Listing] = field(default_factory=dict)
