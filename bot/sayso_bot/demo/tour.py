"""What the demo prints. Colour and the spinner appear only on a terminal."""

import textwrap
from collections.abc import Mapping
from contextlib import AbstractContextManager

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from sayso_bot.demo.checks import CHECKS, Faults
from sayso_bot.demo.scene import Card, Scene

_WIDEST = 100
_INTRODUCTION = """\
An automation refunds a lost parcel in three steps, each behind @gate.guard():

  1. look_up_order   a harmless read
  2. hold_order      a write that can be undone
  3. refund          cannot be undone, and needs a credential from the gate

It runs fourteen times against a real gate, started in a temporary folder. Slack and Telegram are stand-ins on this \
machine, and the people in them are scripted. Nothing goes to the internet."""


class Tour:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._console.width = min(self._console.width, _WIDEST)

    def introduce(self) -> None:
        self._console.print("Sayso asks a person before an automation acts.\n", style="bold")
        self._write(_INTRODUCTION, indent=0)

    def working(self) -> AbstractContextManager[object]:
        return self._console.status(Text("Running. Ctrl-C stops and cleans up.", "dim"))

    def narrate(self, scene: Scene) -> None:
        self._console.print(Text.assemble("\n", (scene.scenario.title, "bold"), (f" · {_where(scene)}", "dim")))
        for part in scene.story:
            if isinstance(part, Card):
                self._console.print(Padding.indent(_drawn(part), 2))
                continue
            self._write(part.text)
            if part.answer:
                self._write(f"Sayso: {part.answer}", "cyan", indent=4)
        if scene.trouble:
            self._write(f"Went wrong: {scene.trouble}", "red")

    def conclude(self, verdicts: Mapping[str, Faults], verification: str) -> None:
        self._console.print(Text.assemble("\n", ("sayso audit verify", "bold")))
        self._write(verification.strip())
        table = Table("Scenario", *CHECKS, box=box.SIMPLE_HEAD)
        for title, faults in verdicts.items():
            table.add_row(
                title, *(Text("FAIL", "bold red") if fault else Text("ok", "green") for fault in faults.values())
            )
        self._console.print(table)
        for name, check in CHECKS.items():
            self._write(f"{name:12}{check.promise}", "dim")
        self._console.print()

        failed = {title: faults for title, faults in verdicts.items() if any(faults.values())}
        for title, faults in failed.items():
            for name, fault in faults.items():
                if fault:
                    self._console.print(f"{title}, {name}: {fault}", style="red", soft_wrap=True)
        if failed:
            self._console.print(f"{len(failed)} of {len(verdicts)} scenarios failed.", style="bold red")
        else:
            self._console.print(f"All {len(verdicts)} scenarios passed.", style="bold green")
            self._console.print("Next: `sayso serve`, then `sayso run -- echo hello` in another terminal.")

    def _write(self, text: str, style: str | None = None, indent: int = 2) -> None:
        for line in text.splitlines():
            wrapped = textwrap.fill(line, max(self._console.width - indent, 1))
            self._console.print(textwrap.indent(wrapped, " " * indent), style=style)


def _where(scene: Scene) -> str:
    return " and ".join(stage.platform.title() for stage in scene.scenario.stages)


def _drawn(card: Card) -> Panel:
    buttons = Text(" ").join(Text(f"[ {label} ]", "bold") for label in card.as_posted.buttons)
    title = f"As the {card.platform.title()} stand-in received it"
    return Panel(Text.assemble(card.as_posted.text, "\n\n", buttons), title=title, title_align="left", expand=False)
