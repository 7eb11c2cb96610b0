"""Judges whether Git's settings could make it run the agent's code.

A sandbox is trusted to keep the agent out of the workspace's own `.git`, and out of the user's settings.
"""

# ruff: noqa: PTH111, PTH118, PTH120 (a Path would tidy the text)

import os
import re
from typing import NamedTuple

from sayso.secret_paths import is_within

_INCLUDE = re.compile(r"include(if\..*)?\.path")
# Any `.gitattributes` can choose one of these, so the user's own count too: `python -m NAME` imports from the project.
_DRIVER = re.compile(r"diff\..*\.(command|textconv) | filter\..*\.(clean|process|smudge) | merge\..*\.driver", re.X)
_HELPER = re.compile(
    r"""core\.(alternaterefscommand|askpass|fsmonitor|gitproxy|pager|sshcommand) | credential(\..*)?\.helper
    | diff\.external | gc\.recentobjectshook | gpg(\..*)?\.program | hook\..*\.command | pager\..*
    | protocol(\.ext)?\.allow | remote\..*\.(uploadpack|vcs)""",
    re.X,
)
# Switches, and well-known programs that run nothing from the folder in which they start.
_HARMLESS = re.compile(
    r"(?i:|true|false|yes|no|on|off|0|1|never)|cat|less|cache|store|libsecret|manager|osxkeychain"
    r"|git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?|ssh( -i [\w~/.@-]+| -o IdentitiesOnly=yes)*"
)


class Untrusted(Exception):
    """The text says why."""


class Setting(NamedTuple):
    scope: str
    file: str  # empty if it comes from elsewhere
    key: str
    value: str


def parse_settings(listing: str) -> list[Setting]:
    """From `git config --list -z --show-scope --show-origin`."""
    fields = listing.split("\0")[:-1]
    return [
        Setting(scope, origin.partition(":")[2], *setting.partition("\n")[::2])
        for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    ]


def agent_can_edit(real: str, workspace: str) -> bool:
    return is_within(real, workspace) and not is_within(real, f"{workspace}/.git")


def require_protected(git_folder: str, settings: list[Setting], workspace: str) -> None:
    """An include counts even if it does not hold yet, since a new branch can switch it on."""
    files = {os.path.join(git_folder, "config"), *(setting.file for setting in settings if setting.file)}
    files.update(
        os.path.join(os.path.dirname(setting.file), os.path.expanduser(setting.value))
        for setting in settings
        if _INCLUDE.fullmatch(setting.key)
    )
    for real in sorted(map(os.path.realpath, files)):
        if agent_can_edit(real, workspace):
            raise Untrusted(f"Git takes settings from {os.path.relpath(real, workspace)}, which the agent can edit")


def require_no_program(settings: list[Setting]) -> None:
    for scope, _, key, value in settings:
        names_one = _DRIVER.fullmatch(key) or (scope in ("local", "worktree") and _HELPER.fullmatch(key))
        if names_one and not _HARMLESS.fullmatch(value):
            shown = re.sub(r"\..*\.", ".*.", key)  # its middle may be a URL with a login
            raise Untrusted(f"Git's setting {shown} names a program, which may run the agent's code")
