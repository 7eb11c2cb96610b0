"""Stands in for `systemctl`: it runs the unit's ExecStart as its User, with none of its sandbox.

The first argument is the folder that stands in for `/`. A file `run/refuse-VERB` there fails that verb once.
"""

import configparser
import os
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

root, verb = Path(sys.argv[1]), sys.argv[2]
pid_file, enabled, refusal = root / "run/pid", root / "run/enabled", root / f"run/refuse-{verb}"


def ends_within(seconds):
    try:
        return bool(select.select([os.pidfd_open(int(pid_file.read_text()))], [], [], seconds)[0])
    except (FileNotFoundError, ProcessLookupError):
        return True


def start():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(root / "etc/systemd/system/sayso.service")
    service = unit["Service"]
    with (root / "run/journal").open("a") as journal:
        process = subprocess.Popen(
            shlex.split(service["ExecStart"]),
            env=dict([service["Environment"].split("=", 1)]),
            user=service["User"],
            group=int(service["Group"]),
            extra_groups=[],
            umask=int(service["UMask"], 8),
            cwd="/",
            stdout=journal,
            stderr=journal,
            start_new_session=True,
        )
    pid_file.write_text(str(process.pid))


if refusal.exists():
    refusal.unlink()
    sys.exit(f"Failed to {verb}.")
if verb == "start" and ends_within(0):
    start()
elif verb == "stop" and not ends_within(0):
    os.kill(int(pid_file.read_text()), signal.SIGTERM)
    assert ends_within(30)
    pid_file.unlink()
elif verb == "is-active" and ends_within(0):
    sys.exit(3)
elif verb == "enable":
    enabled.touch()
elif verb == "disable":
    enabled.unlink(missing_ok=True)
