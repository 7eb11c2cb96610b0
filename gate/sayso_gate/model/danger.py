"""What could go badly wrong if an action runs, as the gate itself finds it."""

from enum import StrEnum
from typing import Literal

Severity = Literal["grave", "caution"]


class Danger(StrEnum):
    """The gravest comes first, here and on a request."""

    DELETES_OUTSIDE = "deletes_outside"
    DELETES_DATA = "deletes_data"
    DELETES_RESOURCES = "deletes_resources"
    FORCES_PUSH = "forces_push"
    DISCARDS_WORK = "discards_work"
    RUNS_DOWNLOAD = "runs_download"
    RUNS_AS_ROOT = "runs_as_root"
    LEAVES_SANDBOX = "leaves_sandbox"
    OPENS_LIVE_SHELL = "opens_live_shell"
    DELETES_FILES = "deletes_files"
    CHANGES_SERVICES = "changes_services"
    CHANGES_DATA = "changes_data"
    MOVES_MONEY = "moves_money"
    SENDS_DATA = "sends_data"
    CHANGES_ACCESS = "changes_access"
    WRITES_OUTSIDE = "writes_outside"
    LEAVES_PROJECT = "leaves_project"
    FORCES = "forces"
    INSTALLS = "installs"
    UNINSTALLS = "uninstalls"
    UNCHECKED = "unchecked"

    @property
    def line(self) -> str:
        return _LINES[self][1]

    @property
    def severity(self) -> Severity:
        return _LINES[self][0]

    @property
    def mark(self) -> str:
        return "⛔" if self.severity == "grave" else "⚠️"


_LINES: dict[Danger, tuple[Severity, str]] = {
    Danger.DELETES_OUTSIDE: ("grave", "Deletes files outside the project"),
    Danger.DELETES_DATA: ("grave", "Deletes data"),
    Danger.DELETES_RESOURCES: ("grave", "Deletes services or their resources"),
    Danger.FORCES_PUSH: ("grave", "Forces a push over remote history"),
    Danger.DISCARDS_WORK: ("grave", "Discards work in git"),
    Danger.RUNS_DOWNLOAD: ("grave", "Runs code that it downloads"),
    Danger.RUNS_AS_ROOT: ("grave", "Runs as root or another user"),
    Danger.LEAVES_SANDBOX: ("grave", "Leaves the agent's sandbox"),
    Danger.OPENS_LIVE_SHELL: ("grave", "Opens a live shell: later input runs unasked"),
    Danger.DELETES_FILES: ("caution", "Deletes files"),
    Danger.CHANGES_SERVICES: ("caution", "Deploys, or changes what is running"),
    Danger.CHANGES_DATA: ("caution", "Overwrites data"),
    Danger.MOVES_MONEY: ("caution", "Moves money"),
    Danger.SENDS_DATA: ("caution", "Sends data out"),
    Danger.CHANGES_ACCESS: ("caution", "Changes security or access"),
    Danger.WRITES_OUTSIDE: ("caution", "Changes files outside the project"),
    Danger.LEAVES_PROJECT: ("caution", "Reaches outside the project"),
    Danger.FORCES: ("caution", "Forces its way past a check"),
    Danger.INSTALLS: ("caution", "Installs software"),
    Danger.UNINSTALLS: ("caution", "Removes software"),
    Danger.UNCHECKED: ("caution", "Too long or deep to check for dangers"),
}
