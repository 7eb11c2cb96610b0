"""Reads a host's event: the call that it is about, and whether the host would ever ask its user."""

import os
import re

from sayso.hook.dialects import Moment
from sayso.hook.notes import Notes
from sayso.hook.tools import HostCall
from sayso.hook.transcript import arguments_of, sandbox_of
from sayso.records import Json

_HOSTS_THAT_PROMPT = ("claude-code", "codex")
_MODES_THAT_PROMPT = (None, "default", "acceptEdits", "plan")
_SYSTEM_SHELL = r"(?:(?:/usr|/usr/local|/opt/homebrew)?/bin/)?(?:ba|z)?sh"
_ESCALATED = "require_escalated"


def text_in(event: Json, name: str) -> str:
    value = event.get(name)
    if not isinstance(value, str) or not value:
        raise ValueError(f"{name} is missing, or is not text")
    return value


def call_in(host: str, moment: Moment, event: Json) -> HostCall:
    cwd, tool, given = text_in(event, "cwd"), text_in(event, "tool_name"), event.get("tool_input")
    if not os.path.isabs(cwd):
        raise ValueError("cwd is not an absolute path")
    if not isinstance(given, dict):
        raise ValueError("tool_input is missing, or is not an object")
    return HostCall(host, tool, given, cwd, _implied(moment, event) if (host, tool) == ("codex", "Bash") else {})


def notes_about(host: str, call: HostCall, event: Json) -> Notes:
    """Found by what all events of a call have in common. Only Codex's `cwd` is still the same after a `cd`."""
    varying = ("sandbox_permissions", "shell") if host == "codex" else ("cwd",)
    return Notes(event, [call.tool, {name: value for name, value in call.args.items() if name not in varying}])


def host_prompts(host: str, event: Json) -> bool:
    if host not in _HOSTS_THAT_PROMPT or event.get("permission_mode") not in _MODES_THAT_PROMPT:
        return False
    if host != "codex":
        return True
    return sandbox_of(event) not in ("danger-full-access", "external-sandbox")  # Its mode is "default" there too.


def _implied(moment: Moment, event: Json) -> Json:
    """Codex's events name only the command: not that it leaves the sandbox, nor the program that is to read it."""
    implied: Json = {"sandbox_permissions": _ESCALATED} if moment == "prompt" else {}
    for passed in arguments_of(event):
        if (shell := passed.get("shell")) and not re.fullmatch(_SYSTEM_SHELL, str(shell)):
            implied["shell"] = shell
        if moment == "before" and passed.get("sandbox_permissions") not in (None, "use_default"):
            implied |= {"sandbox_permissions": _ESCALATED, "justification": str(passed.get("justification") or "")}
    return implied
