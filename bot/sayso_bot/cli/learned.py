"""`sayso learned`: see what the gate has learned, and take it back."""

from pathlib import Path

import click
import msgspec

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.operator import config_option, with_services
from sayso_bot.cli.records import Records, records_options
from sayso_bot.cli.table import table
from sayso_gate.features.learning.outcome import Changed
from sayso_gate.features.learning.pattern_view import PatternView
from sayso_gate.model.json import Json, to_json
from sayso_gate.model.learning import EVERYONE
from sayso_gate.model.request import Justification

_COLUMNS = ("ID", "REVIEWER", "REQUESTER", "WORKSPACE", "YES/NO/EDIT", "RATE", "CONFIDENCE", "LAST", "STATE", "PATTERN")
_UNASKED_COLUMNS = ("TIME (UTC)", "REQUEST", "STATUS", "REQUESTER", "PASSED AS", "ACTION")

_pattern_id = click.argument("pattern", metavar="ID")
_undo = click.option("--undo", is_flag=True, help="Undo this.")


@click.group()
def learned() -> None:
    """See, forget or switch off learned approvals.

    The operator's choice for --everyone and a reviewer's own are separate, so undoing one leaves the other.
    """


@learned.command("list")
@records_options
@click.option("--filter", "words", default="", metavar="WORDS", help="Only patterns that hold these words.")
@click.option("--state", type=click.Choice(["passing", "granted", "asking"], case_sensitive=False), help="Only these.")
def list_patterns(records: Records, words: str, state: str | None) -> None:
    """List patterns, with their counts and grants. Those that pass come first."""
    pages = records.pages("patterns", limit=200, **_given(q=words, state=state))
    patterns, switches = [item for page in pages for item in page["items"]], pages[-1]["switched_off"]
    patterns.sort(key=lambda one: (not one["passes_on"], one["requester"], one["workspace"] or "", one["name"]))
    none = "No pattern matches." if words or state else "Nothing has been learned."
    text = table(_COLUMNS, map(_row, patterns)) if patterns else none
    answer = {"items": patterns, "switched_off": switches, "held": pages[-1].get("held", False)}
    records.show(answer, "\n".join([text, *_what_is_off(answer)]))


@learned.command()
@records_options
@click.argument("pattern", metavar="[ID]", required=False)
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True, metavar="N", help="The newest N.")
def unasked(records: Records, pattern: str | None, limit: int) -> None:
    """List what passed unasked, and on which pattern or grant."""
    pages = records.pages("unasked", most=limit, limit=min(limit, 200), **_given(pattern=pattern))
    items = [item for page in pages for item in page["items"]][:limit]
    records.show(items, table(_UNASKED_COLUMNS, map(_unasked_row, items)) if items else "Nothing has passed unasked.")


@learned.command()
@config_option
def confirm(config_path: Path | None) -> None:
    """As the operator, let a restored database's learning apply."""
    was_held = with_services(config_path, lambda services: services.hold.confirm())
    click.echo("Confirmed. What was learned passes again." if was_held else "Nothing waits for a confirmation.")


@learned.command()
@records_options
@_pattern_id
def forget(records: Records, pattern: str) -> None:
    """Wipe the record and grants on a pattern.

    This unlocks nothing: what you rejected keeps asking. Forgetting a shell reader also forgets "every known shell
    reader" in that workspace, or it would pass on that.
    """
    _confirm(records, "Forgotten", records.call("forget", pattern=pattern))


@learned.command()
@records_options
@_pattern_id
@click.option("--grant", metavar="ID", help="Only this one of its grants.")
def revoke(records: Records, pattern: str, grant: str | None) -> None:
    """Take back the grants on a pattern."""
    _confirm(records, "Revoked", records.call("revoke", pattern=pattern, **_given(grant=grant)))


@learned.command()
@records_options
@_pattern_id
@_undo
def keep_asking(records: Records, pattern: str, undo: bool) -> None:
    """Ask about a pattern however often it is approved."""
    changed = records.call("keep-asking", pattern=pattern, undo=undo)
    held = "Set to keep asking" if _caveats(changed) else "Keeps asking"
    _confirm(records, "No longer set to keep asking" if undo else held, changed)


@learned.command()
@records_options
@click.argument("tool")
@_undo
def always_ask(records: Records, tool: str, undo: bool) -> None:
    """Turn learned approval off for one tool or command.

    TOOL is a declared tool, a coding agent's name for one, a tool or pattern on record, or a command such as `ls`,
    `git status` or all of `git`. `Bash` means the tool `execute`, and `bash` means both that and the program.
    """
    _switch(records, on=undo, tool=tool)


@learned.command()
@records_options
def off(records: Records) -> None:
    """Turn learned approval off altogether."""
    _switch(records, on=False)


@learned.command()
@records_options
def on(records: Records) -> None:
    """Turn learned approval back on."""
    _switch(records, on=True)


def _given(**options: str | None) -> Json:
    return {name: value for name, value in options.items() if value is not None}


def _confirm(records: Records, done: str, changed: Json) -> None:
    records.show(changed, "\n".join([f"{done}: {visible_line(changed['name'])}", *_caveats(changed)]))


def _switch(records: Records, *, on: bool, tool: str | None = None) -> None:
    answer = records.call("automatic", on=on, tool=tool)
    lines = [*_what_is_off(answer), *_caveats(answer)]
    if on and (tool or lines):
        undone = [_switch_line(switch, "is no longer off") for switch in answer.get("undone", ())]
        lines[:0] = undone or [f"Nothing was undone: there was no such choice for {visible_line(tool or 'all tools')}."]
    records.show(answer, "\n".join(lines) or "Learned approval is on.")


def _caveats(answer: Json) -> list[str]:
    return msgspec.convert({"name": ""} | answer, Changed).caveats


def _what_is_off(answer: Json) -> list[str]:
    lines = list(map(_switch_line, answer["switched_off"]))
    if answer.get("held"):
        from sayso_gate.features.learning.hold import HELD_NOTICE  # loads the server, which `sayso --help` must not

        lines.append(HELD_NOTICE)
    return lines


def _switch_line(switch: Json, state: str = "is off") -> str:
    name = "the program bash" if switch["tool"] == "bash" else switch["tool"]  # not a host's `Bash`, which is `execute`
    what = f"of {name} " if name else ""
    whose = "for everyone" if switch["reviewer"] == EVERYONE else f"on the record of {switch['reviewer']}"
    return visible_line(f"Learned approval {what}{state} {whose}.")


def _row(pattern: Json) -> tuple[str, ...]:
    return (
        pattern["id"],
        pattern["reviewer"],
        pattern["requester"],
        pattern["workspace"] or "-",
        "{approved}/{rejected}/{edited}".format_map(pattern),
        f"{pattern['rate']:.0%}",
        f"{pattern['confidence']:.2f}",
        (pattern["last_decision"] or "-").partition("T")[0],
        _state(pattern),
        "{name} ({arguments})".format_map(pattern) if pattern["arguments"] else pattern["name"],
    )


def _unasked_row(item: Json) -> tuple[str, ...]:
    justifications = "; ".join(map(str, msgspec.convert(item["grounds"], list[Justification])))
    when, action = item["at"][:16].replace("T", " "), f"{item['tool']} {to_json(item['args'])}"
    return when, item["request_id"], item["status"], item["requester"], justifications, action


def _state(listed: Json) -> str:
    pattern = msgspec.convert(listed, PatternView)
    grants = [
        f"granted for {grant.workflow}"
        if grant.workflow
        else "granted"
        if grant.covers == pattern.label
        else f"granted ({grant.covers})"
        for grant in pattern.grants
    ]
    if len(grants) > 1:
        grants = [f"{words} [{grant.id}]" for words, grant in zip(grants, pattern.grants, strict=True)]
    states = [pattern.progress] if pattern.unlocked or not pattern.passes else []
    return ", ".join(dict.fromkeys([*states, *(grants if pattern.passes else [])]))
