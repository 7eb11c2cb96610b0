"""The client package has no click, so its commands use argparse, made to read like the rest of `sayso`."""

import argparse
from typing import NoReturn


class Parser(argparse.ArgumentParser):
    """`operands` is what follows [OPTIONS] in the usage line. Add options to `options`, and hide positionals."""

    def __init__(self, program: str, operands: str, description: str, *, allow_abbrev: bool = True) -> None:
        super().__init__(
            program,
            usage=f"Usage: {program} [OPTIONS] {operands}",
            description=description,
            formatter_class=_Formatter,
            add_help=False,
            allow_abbrev=allow_abbrev,
        )
        self.options = self.add_argument_group("Options")
        self.options.add_argument("-h", "--help", action="help", help="Show this message and exit.")

    def error(self, message: str) -> NoReturn:
        sentence = f"{message[:1].upper()}{message[1:].rstrip('.')}."
        self.exit(2, f"{self.format_usage()}Try '{self.prog} --help' for help.\n\nError: {sentence}\n")


class _Formatter(argparse.HelpFormatter):
    def add_usage(self, usage: str | None, *_: object, **__: object) -> None:
        super().add_usage(usage, (), (), prefix="")

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        fill = super()._fill_text
        return "\n\n".join(fill(paragraph, width, indent + "  ") for paragraph in text.split("\n\n"))
