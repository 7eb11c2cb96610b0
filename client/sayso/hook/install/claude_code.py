"""Claude Code's settings."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from sayso.home import home
from sayso.hook.install import settings_file
from sayso.hook.install.entries import Entry
from sayso.hook.install.host import Host, Problem, Sandbox
from sayso.hook.install.layers import Layers, value_at
from sayso.records import Json

_MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code",
    "managed-settings.json",
)
_DENIALS = ("denyRead", "denyWrite")


class ClaudeCode(Host):
    name = "claude-code"
    title = "Claude Code"
    program = "claude"
    project_file = "settings.local.json"
    # Every tool, also future ones, but for those that only keep notes or talk to the user.
    matcher = "^(?!(TodoWrite|AskUserQuestion|EnterPlanMode|ExitPlanMode|ToolSearch)$).*"
    # A question is forwarded at its prompt, while the terminal shows it too. Its card closes after the call.
    later_matcher = "^(?!(TodoWrite|EnterPlanMode|ExitPlanMode|ToolSearch)$).*"
    deciding_fields: ClassVar[Json] = {"onFailure": "block"}
    forwards_prompts = True

    def files(self) -> list[Path]:
        projects = (folder / name for folder in self.project_folders for name in (self.user_file, self.project_file))
        return [self.file(in_project=False), *projects]

    def switches(self, entries: Sequence[Entry]) -> list[Problem]:
        layers = self._layers(entries[0].file)
        return [
            Problem(f"is switched off by `{key}` in {file}", "take that setting out")
            for key in ("disableAllHooks", "allowManagedHooksOnly")
            if (file := layers.source_of(True, key))
        ]

    def sandbox(self, file: Path) -> Sandbox:
        layers = self._layers(file)
        if layers.value("sandbox", "enabled") is not True:
            return Sandbox.OFF
        if sys.platform == "linux" and not (shutil.which("bwrap") and shutil.which("socat")):
            return Sandbox.UNAVAILABLE
        denied = [paths for paths in layers.values("sandbox", "filesystem", "denyRead") if isinstance(paths, list)]
        is_hiding = any(str(home().absolute()) in paths for paths in denied)
        is_lifted = layers.value("sandbox", "filesystem", "disabled") is True
        return Sandbox.HIDING if is_hiding and not is_lifted else Sandbox.OPEN

    def confine(self, file: Path, added: Json, *, switch_on: bool, hidden: Sequence[str]) -> None:
        def change(settings: Json) -> None:
            sandbox = _table(settings, "sandbox")
            if switch_on and sandbox.get("enabled") is not True:
                added["enabled_was"] = sandbox.get("enabled")
                sandbox["enabled"] = True
            for denial in _DENIALS:
                paths = _table(sandbox, "filesystem").setdefault(denial, [])
                if not isinstance(paths, list):
                    raise ValueError(f"`sandbox.filesystem.{denial}` is not a list")
                new = [path for path in hidden if path not in paths]
                paths += new
                added[denial] = [*added.get(denial, []), *new]

        settings_file.update(file, change)

    def release(self, file: Path, added: Json) -> None:
        def change(settings: Json) -> None:
            sandbox = _table(settings, "sandbox")
            if "enabled_was" in added and sandbox.get("enabled") is True:
                sandbox["enabled"] = added["enabled_was"]
            filesystem = _table(sandbox, "filesystem")
            for denial in _DENIALS:
                if isinstance(paths := value_at(filesystem, denial), list):
                    filesystem[denial] = [path for path in paths if path not in added.get(denial, [])]
            _drop_empty(filesystem, *_DENIALS)
            _drop_empty(sandbox, "filesystem", "enabled")
            _drop_empty(settings, "sandbox")

        if added:
            settings_file.update(file, change)

    def _layers(self, file: Path) -> Layers:
        files = self.files()
        return Layers([*files, *([] if file in files else [file]), _MANAGED])


def _table(parent: Json, key: str) -> Json:
    table = parent.setdefault(key, {})
    if not isinstance(table, dict):
        raise ValueError(f"`{key}` is not an object")
    return table


def _drop_empty(table: Json, *keys: str) -> None:
    for key in keys:
        if table.get(key) in (None, [], {}):
            table.pop(key, None)
