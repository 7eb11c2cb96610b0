"""`sayso mcp`. The proxy and its options live in the client package, which can run it alone."""

import sys

import click

from sayso.mcp.command import main


@click.command(
    add_help_option=False, context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False}
)
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
def mcp(words: tuple[str, ...]) -> None:
    """Run an MCP server, and ask before each of its tool calls."""
    sys.exit(main(words, "sayso mcp"))
