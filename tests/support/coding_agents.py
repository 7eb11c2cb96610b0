"""A user's home folder for the installer and the doctor to work in. No coding agent is run."""

import json
from pathlib import Path

from sayso.hook.install import command, installer, settings_file
from sayso.hook.install.codex import Codex, trust_hash, trust_key
from sayso.hook.install.command_line import new_command_line

HOOK = tuple(new_command_line("codex", Path()).words()[:-3])  # as the installer writes it, up to the host
VARIABLES = (
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"),
    *("GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_TRUSTED_FOLDERS_PATH", "GEMINI_CLI_SYSTEM_SETTINGS_PATH"),
)


class User:
    """Starts in the repository `project` of an empty home. A write anywhere else fails the test before it happens."""

    def __init__(self, home, monkeypatch):
        self.home, self.project = home, home / "project"
        for name in VARIABLES:
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HOME", str(home))
        (self.project / ".git").mkdir(parents=True)
        monkeypatch.chdir(self.project)
        update = settings_file.update_text

        def fenced(path, change):
            assert path.resolve().is_relative_to(home)
            return update(path, change)

        monkeypatch.setattr(settings_file, "update_text", fenced)
        monkeypatch.setattr(installer, "self_test", lambda *_: None)  # It has tests of its own, in real processes.

    def install(self, *arguments):
        return command.main("install", [str(word) for word in arguments], "sayso hook")

    def uninstall(self, *arguments):
        return command.main("uninstall", [str(word) for word in arguments], "sayso hook")

    def write(self, name, content):
        """As an editor on Windows saves it."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, indent="\t") + "\n"
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
        return path

    def trust_in_codex(self):
        entries = Codex(self.project).entries(self.home / ".codex/hooks.json")
        tables = (f'[hooks.state."{trust_key(entry)}"]\ntrusted_hash = "{trust_hash(entry)}"\n' for entry in entries)
        self.write(".codex/config.toml", "".join(tables))
