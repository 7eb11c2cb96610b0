"""Sayso's entries in the `hooks` of a settings file. Claude Code, Codex and Gemini CLI share this layout."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sayso.hook.install.command_line import CommandLine, parse_command_line
from sayso.hook.options import Options, read_options
from sayso.records import Json


class Entry(NamedTuple):
    file: Path
    event: str
    command: CommandLine
    place: tuple[int, int]  # of the group in the event's list, and of the hook in the group
    matcher: str | None
    hook: Json

    def options(self) -> Options:
        if self.command.options_file:
            return read_options(Path(self.command.options_file))
        wait = self.command.wait or ""
        return Options(self.event != "PermissionRequest", int(wait) if wait.isdecimal() else None)


def entries_in(settings: Json, file: Path) -> list[Entry]:
    return [
        Entry(file, event, command, (group_index, index), group.get("matcher"), hook)
        for event, groups in _events(settings)
        for group_index, group in enumerate(groups)
        if _is_group(group)
        for index, hook in enumerate(group["hooks"])
        if (command := _command_of(hook))
    ]


def set_entries(
    settings: Json, wanted: Mapping[str, Json], *, keep_places: bool, our_matcher: str | None = None
) -> None:
    """Leave one Sayso hook for each event in `wanted`, and no other. An earlier one keeps its place and its matcher.

    With `keep_places`, a group that others follow is emptied instead of removed. `our_matcher` was not the
    user's choice, so it gives way to the wanted one, unless other hooks share it.
    """
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise ValueError("`hooks` is not an object")
    for event in wanted:
        if not isinstance(groups := hooks.get(event, []), list) or not all(map(_is_group, groups)):
            raise ValueError(f"`hooks.{event}` is not a list of objects that each have a list `hooks`")
    unplaced = dict(wanted)
    for event, groups in list(_events(settings)):
        for group in [group for group in groups if _is_group(group) and any(map(_command_of, group["hooks"]))]:
            kept = []
            for hook in group["hooks"]:
                if not _command_of(hook):
                    kept.append(hook)
                elif event in unplaced:
                    new = unplaced.pop(event)
                    kept.append(hook | new["hooks"][0])
                    if "matcher" in new and group.get("matcher") == our_matcher and len(group["hooks"]) == 1:
                        group["matcher"] = new["matcher"]
            group["hooks"] = kept
            if not kept and (group is groups[-1] or not keep_places):
                groups.remove(group)
            if not groups:
                del hooks[event]
    for event, group in unplaced.items():
        hooks.setdefault(event, []).append(group)
    if hooks:
        settings["hooks"] = hooks
    else:
        settings.pop("hooks", None)


def empty_events(settings: Json) -> list[str]:
    return [event for event, groups in _events(settings) if not groups]


def add_empty_events(settings: Json, events: list[str]) -> None:
    for event in events:
        settings.setdefault("hooks", {}).setdefault(event, [])


def _events(settings: Json) -> Iterator[tuple[str, list[Json]]]:
    hooks = settings.get("hooks")
    if isinstance(hooks, dict):
        yield from ((event, groups) for event, groups in hooks.items() if isinstance(groups, list))


def _is_group(group: object) -> bool:
    return isinstance(group, dict) and isinstance(group.get("hooks"), list)


def _command_of(hook: object) -> CommandLine | None:
    return parse_command_line(str(hook.get("command"))) if isinstance(hook, dict) else None
