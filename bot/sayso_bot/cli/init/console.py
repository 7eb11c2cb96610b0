"""Set-up's side of the conversation. It goes to stderr, which leaves stdout for a new key."""

import sys

import click
import segno


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def tell(text: str = "") -> None:
    click.echo(text, err=True)


def done(text: str) -> None:
    click.echo(f"{click.style('✓', fg='green')} {text}", err=True)


def ask(question: str, *, default: str | None = None, hidden: bool = False) -> str:
    return str(click.prompt(question, default=default, hide_input=hidden, err=True)).strip()


def choose(question: str, choices: list[str]) -> str:
    return str(click.prompt(question, type=click.Choice(choices, case_sensitive=False), err=True))


def show_link(url: str) -> None:
    """On a terminal, with a QR code for a phone's camera."""
    tell()
    if sys.stderr.isatty():
        segno.make_qr(url, error="L").terminal(sys.stderr, border=2, compact=True)
    tell(f"    {url}\n")


def show_key(owner: str, key: str) -> None:
    if sys.stdout.isatty():
        tell(f"The key of {owner} is shown only this once:")
    else:
        tell(f"The key of {owner} went to standard output. It cannot be shown again.")
    click.echo(key)
