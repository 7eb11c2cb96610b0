"""opencode has no hooks in its settings, so a plugin runs the hook's command line."""

import json
import os
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from sayso.errors import SaysoError
from sayso.hook.install import settings_file
from sayso.hook.install.command_line import CommandLine
from sayso.hook.install.entries import Entry, entries_in
from sayso.hook.install.host import Host, Problem

_COMMAND = re.compile(r"^const COMMAND = (.*);$", re.M)


class Opencode(Host):
    name = title = program = "opencode"
    user_file = project_file = "plugins/sayso.js"

    def entries(self, file: Path) -> list[Entry]:
        """Those that a host with settings would have for the plugin's command."""
        try:
            found = _COMMAND.search(file.read_text("utf-8-sig"))
            hook = {"type": "command", "command": found and json.loads(found[1])}
        except (OSError, ValueError):
            return []
        return entries_in({"hooks": {event: [{"hooks": [hook]}] for event in self.events}}, file)

    def add(self, file: Path, command: CommandLine) -> bool:
        line = f"const COMMAND = {json.dumps(command.text(or_deny=True))};"
        plugin = _COMMAND.sub(lambda _: line, files("sayso.hook.install").joinpath("opencode.js").read_text("utf-8"))

        def overwrite(text: str) -> str:
            if text.strip() and not _COMMAND.search(text):
                raise ValueError("it is not Sayso's plugin")
            return plugin

        try:
            return settings_file.update_text(file, overwrite)
        except (OSError, ValueError) as error:
            raise SaysoError(f"{file} was left as it is: {error}.") from None

    def remove(self, file: Path) -> None:
        file.unlink()

    def switches(self, entries: Sequence[Entry]) -> list[Problem]:
        names = ["OPENCODE_PURE"]
        if any(entry.file != self.file(in_project=False) for entry in entries):
            names.append("OPENCODE_DISABLE_PROJECT_CONFIG")
        on = (name for name in names if os.environ.get(name, "").lower() in ("1", "true"))
        return [Problem(f"is switched off by `{name}`", "unset that variable") for name in on]
