"""What the installer and the doctor need to know of a host. The defaults suit one with `hooks` in a JSON file."""

import json
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar, NamedTuple

from sayso.errors import SaysoError
from sayso.hook.dialects import HOSTS, Moment
from sayso.hook.guarded import user_settings_folder
from sayso.hook.install import settings_file
from sayso.hook.install.command_line import CommandLine
from sayso.hook.install.entries import Entry, entries_in, set_entries
from sayso.hook.options import LONGEST_WAIT
from sayso.records import Json

_TIMEOUT_MARGIN = 60  # The hook must deny before its host gives up on it, and runs the call.


class Problem(NamedTuple):
    message: str
    fix: str


class Sandbox(Enum):
    NONE = auto()  # The host has none that the hook can work with.
    OFF = auto()
    UNAVAILABLE = auto()  # It is on, but lacks the programs that it needs.
    OPEN = auto()  # Commands in it can read the gate's files.
    HIDING = auto()


class Host:
    name: ClassVar[str]
    title: ClassVar[str]
    program: ClassVar[str]  # It also names the host's folders.
    user_file: ClassVar[str] = "settings.json"
    project_file: ClassVar[str] = "settings.json"
    matcher: ClassVar[str] = ".*"
    later_matcher: ClassVar[str | None] = None
    """For the events that follow the one before a call, if they need more tools."""
    timeout_units_per_second: ClassVar[int] = 1
    deciding_fields: ClassVar[Json] = {}
    forwards_prompts: ClassVar[bool] = False
    """Whether a hook can answer the host's own prompts. If not, every call is gated."""
    trusts_by_entry: ClassVar[bool] = False
    """Whether a hook that is changed or moved is skipped until its user trusts it again."""
    cost_of_hiding: ClassVar[str | None] = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder  # where the agent is started

    @property
    def events(self) -> dict[str, Moment]:
        return {event: dialect.moment for event, dialect in HOSTS[self.name].dialects.items()}

    @property
    def deciding_events(self) -> list[str]:
        return [event for event, moment in self.events.items() if moment in ("before", "prompt")]

    @property
    def user_folder(self) -> Path:
        return Path(user_settings_folder(self.program))

    @property
    def project_folders(self) -> list[Path]:
        """The host's folders from the repository's root down to `folder`."""
        upwards = [self.folder, *self.folder.parents]
        root = next((index for index, folder in enumerate(upwards) if (folder / ".git").exists()), 0)
        folders = (folder / f".{self.program}" for folder in reversed(upwards[: root + 1]))
        return [folder for folder in folders if folder != self.user_folder]

    def file(self, *, in_project: bool) -> Path:
        return self.folder / f".{self.program}" / self.project_file if in_project else self.user_folder / self.user_file

    def files(self) -> list[Path]:
        """Those that can hold the hook. A later one overrides an earlier one."""
        return [self.file(in_project=False), *(folder / self.project_file for folder in self.project_folders)]

    def entries(self, file: Path) -> list[Entry]:
        """In the order of `events`, so the first tells the hook's mode."""
        found = entries_in(settings_file.read(file), file)
        return [entry for event in self.events for entry in found if entry.event == event]

    def add(self, file: Path, command: CommandLine) -> bool:
        """Return whether the file changed."""
        groups = {event: self._group(event, command) for event in self.events}

        def change(settings: Json) -> None:
            if settings.get("disableAllHooks") is True:
                raise ValueError("disableAllHooks is set, so the hook would never run")
            set_entries(settings, groups, keep_places=self.trusts_by_entry, our_matcher=self.matcher)

        try:
            return settings_file.update(file, change)
        except (OSError, ValueError, RecursionError) as error:
            print(json.dumps({"hooks": {event: [group] for event, group in groups.items()}}, indent=2), flush=True)
            fix = "Fix that, or merge the lines above by hand."
            raise SaysoError(f"{file} was left as it is: {error}. {fix}") from None

    def remove(self, file: Path) -> None:
        settings_file.update(file, lambda settings: set_entries(settings, {}, keep_places=self.trusts_by_entry))

    def switches(self, entries: Sequence[Entry]) -> list[Problem]:
        """The settings that switch the hook off."""
        return []

    def distrust(self, entries: Sequence[Entry]) -> list[Problem]:
        """What the user has yet to trust in the host, before it runs the hook."""
        return []

    def sandbox(self, file: Path) -> Sandbox:
        return Sandbox.NONE

    def confine(self, file: Path, added: Json, *, switch_on: bool, hidden: Sequence[str]) -> None:
        """Set the sandbox up, and note in `added` whatever `release` will need to know."""

    def release(self, file: Path, added: Json) -> None:
        """Undo `confine`."""

    def _group(self, event: str, command: CommandLine) -> Json:
        # After a call or a turn there is nothing to deny, and a failing hook would make the agent carry on for ever.
        decides = event in self.deciding_events
        timeout = (LONGEST_WAIT * decides + _TIMEOUT_MARGIN) * self.timeout_units_per_second
        hook = {"type": "command", "command": command.text(or_deny=decides), "timeout": timeout}
        tools = self.matcher if self.events[event] == "before" else self.later_matcher or self.matcher
        matcher = {} if self.events[event] == "stop" else {"matcher": tools}
        return matcher | {"hooks": [hook | (self.deciding_fields if decides else {})]}
