"""The `sayso` command. A subcommand's module is imported only when it is used, to keep start-up quick."""

import atexit
import gc
from collections import UserDict
from pkgutil import resolve_name
from typing import Any

import click

from sayso_bot.cli.failures import plain_failures

# Each purpose's commands, with the module of this package that holds them.
SECTIONS = {
    "Set up": {
        "demo": "demo",
        "serve": "serve",
        "reload": "reload",
        "link": "link",
        "sign-ins": "sign_ins",
        "init": "init.command",
        "reviewer": "people",
        "requester": "people",
        "auditor": "people",
        "key": "people",
        "service": "service.command",
        "doctor": "doctor.command",
    },
    "Ask": {
        "run": "run",
        "call": "call",
        "batch": "batch",
        "ask": "ask",
        "hook": "hook",
        "mcp": "mcp",
        "receipt": "receipt",
    },
    "Review": dict.fromkeys(("pending", "show", "approve", "reject", "revoke", "edit", "replan", "resolve"), "review")
    | {"answer": "answer"},
    "Stop": {"halt": "halts", "resume": "halts"},
    "Ask less": {"policy": "policy", "learned": "learned", "limits": "limits", "stats": "stats"},
    "Keep records": {"history": "history", "audit": "audit", "backup": "backup", "restore": "backup"},
}
COMMANDS = {
    name: f"sayso_bot.cli.{module}:{name.replace('-', '_')}"
    for section in SECTIONS.values()
    for name, module in section.items()
}
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # more than the imports of any command make


class _ImportedOnUse(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return resolve_name(self.data[name])


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for purpose, names in SECTIONS.items():
            with formatter.section(purpose):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(80)) for name in names])

    def invoke(self, ctx: click.Context) -> Any:
        # Imports make next to no garbage. Looking for it, as they run and again at the exit, takes a fifth of the time.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        with plain_failures():
            return super().invoke(ctx)


@click.group(
    cls=_Commands,
    commands=_ImportedOnUse(COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="New here? Try `sayso demo`, then `sayso serve`. Every command has its own --help.",
)
@click.version_option(package_name="sayso", prog_name="sayso")
def main() -> None:
    """Sayso asks a person before an automation acts."""
