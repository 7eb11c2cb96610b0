"""Runs a step of the move under the user's account or the gate's."""

import os
import pwd
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from sayso_bot.cli.terminal import Failure


@dataclass(frozen=True)
class Party:
    """An account, with its SAYSO_HOME."""

    name: str
    home: Path
    python: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def run(self, *step: str, text: str = "") -> str:
        with self._start(step, subprocess.PIPE) as process:
            output, complaint = process.communicate(text.encode())
        _check(process, complaint)
        return output.decode(errors="replace")

    def send(self, *step: str, to: "Party") -> None:
        """Have the other unpack what this step packs."""
        with self._start(step, subprocess.DEVNULL) as sender, to._start(("unpack",), sender.stdout) as receiver:
            assert sender.stdout
            assert sender.stderr
            sender.stdout.close()  # so that the sender notices if the receiver fails
            _, refusal = receiver.communicate()
            complaint = sender.stderr.read()
        if complaint:  # a sender that was only cut off says nothing
            _check(sender, complaint)
        _check(receiver, refusal)
        _check(sender, complaint)

    def _start(self, step: tuple[str, ...], stdin: int | IO[bytes] | None) -> subprocess.Popen[bytes]:
        account = pwd.getpwnam(self.name)
        name, *arguments = step
        return subprocess.Popen(
            [self.python, "-I", "-m", "sayso_bot.cli.service.steps", name, "--", *arguments],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd="/",
            env={**self.variables, "HOME": account.pw_dir, "SAYSO_HOME": str(self.home)},
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=os.getgrouplist(self.name, account.pw_gid),
            start_new_session=True,  # away from root's terminal
        )


def _check(process: subprocess.Popen[bytes], complaint: bytes) -> None:
    if process.returncode != 0:
        raise Failure(complaint.decode(errors="replace").strip() or f"A step ended with status {process.returncode}.")
