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

from sayso.home import home
from sayso.hook.dialects import HOSTS

# Exit status 2 with text on stderr is the one failure that every host takes as a denial.
_OR_DENY = "|| { echo 'This call was not run: sayso-hook failed.' >&2; exit 2; }"
# Python exits with 2 if its script is gone. After a turn, that status would keep the agent from ever stopping.
_OR_FAIL = "|| exit 1"
_OURS = re.compile(rf"""(?:\A|[\s/'"])sayso-hook['"]?\s+(?:{"|".join(HOSTS)})\b""")
_PROGRAM = "sayso-hook"
_LAUNCHER = Path(__file__).absolute().parents[1] / _PROGRAM
_PYTHON_FLAGS = ["-I", "-S"]  # Python then heeds neither the agent's environment nor its folder, and starts sooner.


class CommandLine(NamedTuple):
    program: str
    host: str
    sayso_home: str | None = None
    options_file: str | None = None
    wait: str | None = None  # An entry without an options file has it on the line.
    python: str | None = None  # that runs the program. The `sayso-hook` command names its own.

    def words(self) -> list[str]:
        python = [self.python, *_PYTHON_FLAGS] if self.python else []
        return [*python, self.program, self.host, "--options", str(self.options_file)]

    def text(self, *, or_deny: bool) -> str:
        line = f"SAYSO_HOME={shlex.quote(str(self.sayso_home))} {shlex.join(self.words())}"
        return f"{line} {_OR_DENY if or_deny else _OR_FAIL}"

    def missing_program(self) -> str | None:
        if not shutil.which(_expanded(started := self.python or self.program)):
            return started
        return self.program if self.python and not _expanded(self.program).is_file() else None


def new_command_line(host: str, options_file: Path) -> CommandLine:
    """It depends on neither the host's PATH nor its SAYSO_HOME."""
    return CommandLine(str(_LAUNCHER), host, str(home().absolute()), str(options_file), python=sys.executable)


def hook_command() -> str | None:
    """The path of this installation's `sayso-hook` command, which an entry may name instead."""
    folders = [sysconfig.get_path("scripts"), str(Path(sys.argv[0]).parent), *os.get_exec_path()]
    program = shutil.which(_PROGRAM, path=os.pathsep.join(folders))
    return program and str(Path(program).absolute())


def parse_command_line(text: str) -> CommandLine | None:
    """None if it is some other hook's. People also write these lines by hand."""
    if not _OURS.search(text):
        return None
    try:
        words = shlex.split(text)
    except ValueError:
        return None
    values = dict(pairwise(words)) | dict(word.split("=", 1) for word in words if "=" in word)
    for at, (program, host) in enumerate(pairwise(words)):
        if Path(program).name == _PROGRAM and host in HOSTS:
            python = words[at - 3] if at >= 3 and words[at - 2 : at] == _PYTHON_FLAGS else None
            sayso_home, options_file, wait = map(values.get, ("SAYSO_HOME", "--options", "--wait"))
            return CommandLine(program, host, sayso_home, options_file, wait, python)
    inner = (parse_command_line(word) for word in words if word != text)  # as in `sh -c '…'`
    return next(filter(None, inner), None)


def _expanded(path: str) -> Path:
    return Path(os.path.expandvars(path)).expanduser()
