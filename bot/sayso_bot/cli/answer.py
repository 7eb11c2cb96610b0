"""`sayso answer`: answering a question from a shell."""

import sys

import click

from sayso_bot.channels.cards.option_names import named_options
from sayso_bot.cli.display import in_full, view_of
from sayso_bot.cli.review import fetch, gate_to_decide
from sayso_bot.cli.terminal import Failure
from sayso_gate.model.question import Question
from sayso_gate.model.request import Status


@click.command()
@click.argument("question_id", metavar="ID")
@click.argument("choices", metavar="[CHOICE]...", nargs=-1)
@click.option("--text", "-t", help="Your own words, if the question takes them. Never a secret.")
@click.option("--decline", is_flag=True, help="Give no answer, and tell the requester so.")
def answer(question_id: str, choices: tuple[str, ...], text: str | None, decline: bool) -> None:
    """Answer a question.

    A CHOICE is an option's words, or else its number. With no answer given, it asks on the terminal.
    """
    gate = gate_to_decide()
    view = view_of(fetch(gate, question_id))
    if (question := view.question) is None:
        raise Failure("This request is not a question. Use `sayso approve` or `sayso reject`.")
    if not (choices or text or decline) and view.status is Status.PENDING:
        click.echo(in_full(view) + "\n")
        if not sys.stdin.isatty():
            raise click.UsageError("Give a CHOICE, --text or --decline.")
        choices, text = _prompted(question)
    elif question.options:
        choices = tuple(_option(question, choice) for choice in choices)
    elif choices and text is None:
        choices, text = (), " ".join(choices)
    gate.answer(view.id, choices, text, decline=decline)
    click.echo(in_full(view_of(gate.get(view.id))))


def _option(question: Question, typed: str) -> str:
    """What does not clearly name one option is left for the gate to judge."""
    named = named_options(typed, question.options) or ()
    return question.options[named[0]] if len(named) == 1 else typed


def _by_number(question: Question) -> dict[str, str]:
    return {str(number): option for number, option in enumerate(question.options, 1)}


def _prompted(question: Question) -> tuple[tuple[str, ...], str | None]:
    """The prompt asks for places in the list, so here a number is never an option's words."""
    numbers = ""
    if question.options:
        numbers = _prompt("Numbers of your choices" if question.multiple else "Number of your choice")
    if not set(places := numbers.replace(",", " ").split()) <= (options := _by_number(question)).keys():
        raise Failure(f"Nothing was answered. The numbers go from 1 to {len(options)}.")
    return tuple(options[place] for place in places), _prompt("Your own words") if question.free_text else None


def _prompt(words: str) -> str:
    return str(click.prompt(words, default="", show_default=False, err=True))
