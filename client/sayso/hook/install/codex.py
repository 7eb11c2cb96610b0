"""Codex's settings: hooks.json holds the hook, and config.toml its trust, its switch and the sandbox."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

from sayso.home import home
from sayso.hook.install import marked_toml
from sayso.hook.install.entries import Entry
from sayso.hook.install.host import Host, Problem, Sandbox
from sayso.hook.install.layers import Layers, value_at
from sayso.records import Json

_CONFIG = "config.toml"
_SYSTEM = Path("/etc/codex")
_PROFILE = "sayso"
_PROFILE_OF_MODE = {
    "read-only": ":read-only",
    "workspace-write": ":workspace",
    "danger-full-access": ":danger-full-access",
}
_NO_SANDBOX = _PROFILE_OF_MODE["danger-full-access"]
_DEFAULT_TIMEOUT = 600


class Codex(Host):
    name = "codex"
    title = "Codex"
    program = "codex"
    user_file = project_file = "hooks.json"
    forwards_prompts = True
    trusts_by_entry = True
    cost_of_hiding = "Codex then keeps even approved commands, such as `git push`, off the network"

    def files(self) -> list[Path]:
        return [file for hooks in super().files() for file in (hooks.with_name(_CONFIG), hooks)]

    def switches(self, entries: Sequence[Entry]) -> list[Problem]:
        layers = Layers([*self._configs(), _SYSTEM / "requirements.toml"])
        switches = {
            "`[features] hooks = false`": layers.source_of(False, "features", "hooks"),
            "`[features] codex_hooks = false`": layers.source_of(False, "features", "codex_hooks"),
            "`allow_managed_hooks_only`": layers.source_of(True, "allow_managed_hooks_only"),
        }
        return [
            *(
                Problem(f"is switched off by {key} in {file}", "take that setting out")
                for key, file in switches.items()
                if file
            ),
            *(
                Problem(f"is switched off for {entry.event} in Codex's list of hooks", "switch it on under /hooks")
                for entry in entries
                if self._state(entry).get("enabled") is False
            ),
        ]

    def distrust(self, entries: Sequence[Entry]) -> list[Problem]:
        problems = []
        if events := [entry.event for entry in entries if self._state(entry).get("trusted_hash") != trust_hash(entry)]:
            message = f"is not trusted, so Codex skips it ({', '.join(events)})"
            problems.append(Problem(message, "start Codex, and trust it under /hooks"))
        folder = entries[0].file.parent
        if folder in self.project_folders and not self._trusts_project(folder.parent):
            message = f"is in a project that is not trusted, so Codex skips it ({folder.parent})"
            problems.append(Problem(message, "start Codex there, and trust the folder"))
        return problems

    def sandbox(self, file: Path) -> Sandbox:
        layers = Layers(self._configs())
        profile = _profile(layers)
        if profile == _NO_SANDBOX:
            return Sandbox.OFF
        access = layers.value("permissions", profile, "filesystem", str(home().absolute()))
        return Sandbox.HIDING if access in ("deny", "none") else Sandbox.OPEN

    def confine(self, file: Path, added: Json, *, switch_on: bool, hidden: Sequence[str]) -> None:
        config = file.with_name(_CONFIG)
        layers = Layers([*self._configs(), config])
        profile = _profile(layers)
        if switch_on and profile == _NO_SANDBOX:
            profile = _PROFILE_OF_MODE["workspace-write"]
            marked_toml.override(config, {"sandbox_mode": '"workspace-write"', "default_permissions": None})
        if not hidden or profile == _NO_SANDBOX:
            return
        if profile == _PROFILE:
            profile = layers.value("permissions", _PROFILE, "extends")
        if layers.value("sandbox_workspace_write"):
            raise ValueError("its `sandbox_workspace_write` would no longer count. Move that to a permission profile")
        denials = ", ".join(f'{_quoted(path)} = "deny"' for path in hidden)
        settings = {
            "sandbox_mode": None,  # Codex ignores profiles while it is set.
            "default_permissions": _quoted(_PROFILE),
            f"permissions.{_PROFILE}": f"{{ extends = {_quoted(profile)}, filesystem = {{ {denials} }} }}",
        }
        marked_toml.override(config, settings)

    def release(self, file: Path, added: Json) -> None:
        marked_toml.restore(file.with_name(_CONFIG))

    def _configs(self) -> list[Path]:
        """A project's counts even before it is trusted, since that takes one key at Codex's first start there."""
        return [folder / _CONFIG for folder in (_SYSTEM, self.user_folder, *self.project_folders)]

    def _state(self, entry: Entry) -> Json:
        states = Layers([self.user_folder / _CONFIG]).value("hooks", "state")
        for file in (entry.file, entry.file.parent.resolve() / entry.file.name):
            if isinstance(state := value_at(states, trust_key(entry._replace(file=file))), dict):
                return state
        return {}

    def _trusts_project(self, folder: Path) -> bool:
        projects = Layers([self.user_folder / _CONFIG]).value("projects")
        levels = (value_at(projects, str(root), "trust_level") for root in (folder, self.project_folders[0].parent))
        return next(filter(None, levels), None) == "trusted"


def _profile(layers: Layers) -> str:
    mode = _PROFILE_OF_MODE.get(str(layers.value("sandbox_mode")))
    return str(mode or layers.value("default_permissions") or _PROFILE_OF_MODE["workspace-write"])


def trust_key(entry: Entry) -> str:
    group, index = entry.place
    return f"{entry.file}:{_label(entry.event)}:{group}:{index}"


def trust_hash(entry: Entry) -> str:
    """What Codex records when its user trusts the entry."""
    hook = {"timeout": _DEFAULT_TIMEOUT, "async": False} | entry.hook
    matcher = {"matcher": entry.matcher} if entry.matcher is not None and entry.event != "Stop" else {}
    identity = {"event_name": _label(entry.event), "hooks": [hook], **matcher}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _label(event: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", event).lower()


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # TOML reads JSON's strings.
