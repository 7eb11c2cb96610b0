"""Where the service lies, and root's record of how far its installation has come."""

import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from sayso_bot.cli.terminal import Failure
from sayso_bot.server.state import write_private

UNIT = "sayso.service"

Holder = Literal["user", "service"]


class Record(msgspec.Struct):
    user: str
    home: str  # the user's SAYSO_HOME
    account: str
    account_is_ours: bool
    # Whose copy of the set-up counts. The other may be half made, and can be thrown away.
    holder: Holder = "user"


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def program(self) -> Path:
        return self.root / "opt/sayso"

    @property
    def new_program(self) -> Path:
        return self.root / "opt/sayso.new"

    @property
    def old_program(self) -> Path:
        return self.root / "opt/sayso.old"

    @property
    def launcher(self) -> Path:
        return self.program / "bin/sayso"

    @property
    def state(self) -> Path:
        """The service's SAYSO_HOME."""
        return self.root / "var/lib/sayso"

    @property
    def unit(self) -> Path:
        return self.root / "etc/systemd/system" / UNIT

    @property
    def record(self) -> Path:
        return self.root / "etc/sayso-service.json"

    def require_closed_folders(self) -> None:
        """Whoever can write to a folder can swap what root has put in it."""
        for place in (self.program, self.state, self.unit, self.record):
            for folder in (*place.parents, *place.parent.resolve().parents):
                if folder.is_relative_to(self.root) and folder.exists() and not is_closed(folder):
                    raise Failure(
                        f"Others than root can write to {folder}, and so could replace {place}. Nothing was changed. "
                        f"Close it with `sudo chown root {folder} && sudo chmod go-w {folder}`."
                    )

    def read_record(self) -> Record | None:
        try:
            return msgspec.json.decode(self.record.read_bytes(), type=Record)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise Failure(f"{self.record} is damaged ({error}). Nothing was changed.") from None

    def write_record(self, record: Record) -> None:
        write_private(self.record, msgspec.json.encode(record).decode() + "\n")


def is_closed(path: Path) -> bool:
    """Whether only root can write to it."""
    status = path.stat()
    return status.st_uid == 0 and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


class Handover(msgspec.Struct):
    """What is left to do and to say once the service runs. It waits in a file, and so outlasts a crash."""

    moved: list[str] = []  # names in the user's SAYSO_HOME, to be removed there
    done: list[str] = []
    to_do: list[str] = []


HANDOVER_FILE = "handover.json"
