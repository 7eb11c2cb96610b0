"""Lets `python -m sayso_bot.cli` stand in for `sayso`."""

from sayso_bot.cli import main

main(prog_name="sayso")
