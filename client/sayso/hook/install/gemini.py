"""Gemini CLI's settings."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from sayso.hook.install import settings_file
from sayso.hook.install.entries import Entry
from sayso.hook.install.host import Host, Problem
from sayso.hook.install.layers import Layers

_SYSTEM = Path("/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli")


class Gemini(Host):
    name = "gemini"
    title = "Gemini CLI"
    program = "gemini"
    # Every tool, also future ones, but for those that only keep notes or talk to the user.
    matcher = "^(?!(write_todos|ask_user)$).*"
    timeout_units_per_second = 1000

    def files(self) -> list[Path]:
        return list(dict.fromkeys([self.file(in_project=False), self.file(in_project=True)]))

    def switches(self, entries: Sequence[Entry]) -> list[Problem]:
        layers, problems = self._layers(), []
        if file := layers.source_of(False, "hooksConfig", "enabled"):
            problems.append(Problem(f"is switched off by `hooksConfig.enabled` in {file}", "take that setting out"))
        names = [entry.hook.get("name") or entry.hook["command"] for entry in entries]
        lists = [listed for listed in layers.values("hooksConfig", "disabled") if isinstance(listed, list)]
        if any(name in listed for listed in lists for name in names):
            problems.append(Problem("is switched off by `hooksConfig.disabled`", "take it off that list"))
        return problems

    def distrust(self, entries: Sequence[Entry]) -> list[Problem]:
        if self._trusts_folder():
            return []
        message = f"is skipped in {self.folder}, as in every folder that Gemini CLI does not trust"
        return [Problem(message, "start Gemini CLI there, and trust the folder")]

    def _layers(self, *, with_project: bool = True) -> Layers:
        system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or _SYSTEM / "settings.json")
        files = self.files() if with_project else [self.file(in_project=False)]
        return Layers([system.with_name("system-defaults.json"), *files, system])

    def _trusts_folder(self) -> bool:
        if (forced := os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
            return forced == "true"
        if self._layers(with_project=False).value("security", "folderTrust", "enabled") is False:
            return True
        file = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or self.user_folder / "trustedFolders.json"
        rules = settings_file.read(Path(file))
        for path in sorted(rules, key=len, reverse=True):  # The longest rule that covers the folder decides.
            covered = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
            if self.folder.resolve().is_relative_to(covered.resolve()):
                return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
        return False
