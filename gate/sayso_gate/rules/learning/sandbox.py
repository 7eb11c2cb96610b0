"""Tells whether a coding agent asks to run a command outside its host's sandbox."""

from collections.abc import Mapping

# Each argument, with the values that keep the command inside. Any other value, of any type, is taken to leave.
_STAYS_INSIDE: dict[str, tuple[object, ...]] = {
    "dangerouslyDisableSandbox": (None, False),  # Claude Code
    "sandbox_permissions": (None, "use_default"),  # Codex
}
SANDBOX_ARGS = frozenset(_STAYS_INSIDE)


def leaves_sandbox(args: Mapping[str, object]) -> bool:
    return any(args.get(arg) not in inside for arg, inside in _STAYS_INSIDE.items())
