"""The shell command by which a host runs the hook."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from sayso.errors import SaysoError
from sayso.home import home
from sayso.hook.dialects import HOSTS

# Exit status 2 with text on stderr is the one failure that every host takes as a denial.
_OR_DENY = "|| { echo 'This call was not run: sayso-hook failed.' >&2; exit 2; }"
_OURS = re.compile(rf"""(?:\A|[\s/'"])sayso-hook['"]?\s+(?:{"|".join(HOSTS)})\b""")
_PROGRAM = "sayso-hook"


class CommandLine(NamedTuple):
    program: str
    host: str
    sayso_home: str | None = None
    options_file: str | None = None
    wait: str | None = None  # An entry without an options file has it on the line.

    def words(self) -> list[str]:
        return [self.program, self.host, "--options", str(self.options_file)]

    def text(self, *, or_deny: bool) -> str:
        line = f"SAYSO_HOME={shlex.quote(str(self.sayso_home))} {shlex.join(self.words())}"
        return f"{line} {_OR_DENY}" if or_deny else line


def new_command_line(host: str, options_file: Path) -> CommandLine:
    """It depends on neither the host's PATH nor its SAYSO_HOME."""
    folders = [sysconfig.get_path("scripts"), str(Path(sys.argv[0]).parent), *os.get_exec_path()]
    program = shutil.which(_PROGRAM, path=os.pathsep.join(folders))
    if not program:
        raise SaysoError(f"The program {_PROGRAM} was not found. Put its folder on PATH.")
    return CommandLine(str(Path(program).absolute()), host, str(home().absolute()), str(options_file))


def parse_command_line(text: str) -> CommandLine | None:
    """None if it is some other hook's. People also write these lines by hand."""
    if not _OURS.search(text):
        return None
    try:
        words = shlex.split(text)
    except ValueError:
        return None
    values = dict(pairwise(words)) | dict(word.split("=", 1) for word in words if "=" in word)
    for program, host in pairwise(words):
        if Path(program).name == _PROGRAM and host in HOSTS:
            return CommandLine(program, host, values.get("SAYSO_HOME"), values.get("--options"), values.get("--wait"))
    inner = (parse_command_line(word) for word in words if word != text)  # as in `sh -c '…'`
    return next(filter(None, inner), None)
