"""Whether each remote MCP server lists its tools. No tool is called."""

from sayso_bot.cli.doctor.findings import Finding, Subject
from sayso_gate.features.upstreams.upstreams import fetch_listing
from sayso_gate.model.errors import TryAgain
from sayso_gate.model.plural import plural
from sayso_gate.rules.config import Config


async def check_upstream(config: Config, server: str) -> list[Finding]:
    subject = Subject(f"mcp.{server}")
    try:
        listing = await fetch_listing(config, server)
    except TryAgain as trouble:
        return [subject.failed(f"the server {trouble}", f"check `url` and `credential` in [mcp.{server}]")]
    fix = f"rename [mcp.{server}] if names clash, or else fix the tool on the server"
    findings = [subject.ok(f"the server answers, with {plural(len(listing.tools), 'tool')}")]
    findings += [subject.warning(f"left out: {what}", fix) for what in listing.left_out]
    return findings + [
        subject.warning(f"the server does not list {name}", f"correct the name of [tools.{name}], or remove it")
        for name in config.tools
        if config.upstream_of(name) == server and name not in listing.tools
    ]
