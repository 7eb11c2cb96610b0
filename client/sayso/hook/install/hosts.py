"""The hosts that the hook can be installed in."""

from sayso.hook.install.claude_code import ClaudeCode
from sayso.hook.install.codex import Codex
from sayso.hook.install.gemini import Gemini
from sayso.hook.install.host import Host
from sayso.hook.install.opencode import Opencode

HOST_TYPES: dict[str, type[Host]] = {host.name: host for host in (ClaudeCode, Codex, Gemini, Opencode)}
