"""Where the service lies, and root's record of how far its installation has come."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from sayso_bot.cli.terminal import Failure
from sayso_bot.server.state import write_private

UNIT = "sayso.service"


class Record(msgspec.Struct):
    user: str
    home: str  # the user's SAYSO_HOME
    account: str
    account_is_ours: bool
    # Whose copy of the set-up counts. The other may be half made, and can be thrown away.
    holder: Literal["user", "service"] = "user"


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

    def read_record(self) -> Record | None:
        try:
            return msgspec.json.decode(self.record.read_bytes(), type=Record)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise Failure(f"{self.record} is damaged ({error}). Nothing was changed.") from None

    def write_record(self, record: Record) -> None:
        write_private(self.record, msgspec.json.encode(record).decode() + "\n")


class Handover(msgspec.Struct):
    """What is left to do and to say once the service runs. It waits in a file, and so outlasts a crash."""

    moved: list[str] = []  # names in the user's SAYSO_HOME, to be removed there
    done: list[str] = []
    to_do: list[str] = []


HANDOVER_FILE = "handover.json"
