"""A machine for the service: a folder in place of `/`, a stand-in for systemd, and a user with a real account."""

import os
import pwd
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from sayso_bot.cli.service import program, system
from sayso_bot.cli.service.layout import Layout


class Machine:
    def __init__(self, root):
        self.root, self.layout = root, Layout(root)
        suffix = secrets.token_hex(4)
        self.user, self.account = f"sayso-user-{suffix}", f"sayso-gate-{suffix}"
        self.folder = root / "user"
        self.home = self.folder / ".local/state/sayso"
        # The user's own Sayso. The checkout's Python may lie where no other account can run it.
        self.python = Layout(root / "users-own").new_program / program.PYTHON
        self.sayso = [self.python, "-m", "sayso_bot.cli"]
        self.path = f"{root}/bin:/usr/sbin:/usr/bin:/sbin:/bin"

    def prepare(self):
        self.root.chmod(0o755)
        for name in ("bin", "run", "etc"):
            (self.root / name).mkdir()
        stand_in = shutil.copy(Path(__file__).with_name("systemctl.py"), self.root / "bin")
        (self.root / "bin/systemctl").write_text(f'#!/bin/sh\nexec {self.python} -IS {stand_in} {self.root} "$@"\n')
        (self.root / "bin/systemctl").chmod(0o755)
        system.run("useradd", "--create-home", "--home-dir", self.folder, self.user)
        program.build(Layout(self.root / "users-own"), self.account)
        system.run("chown", "--recursive", "--no-dereference", self.user, self.root / "users-own")

    def start_as_user(self, *command, **variables):
        account = pwd.getpwnam(self.user)
        return subprocess.Popen(
            command,
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=[],
            cwd=self.folder,
            env={"PATH": self.path, "HOME": str(self.folder), **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def as_user(self, *command, status=0, **variables):
        with self.start_as_user(*command, **variables) as process:
            output, _ = process.communicate()
        assert process.returncode == status, output
        return output

    def sudo(self, *command, status=0, **variables):
        env = {"PATH": self.path, "SUDO_USER": self.user, **variables}
        ended = subprocess.run(command, env=env, cwd=self.folder, capture_output=True, text=True)
        assert ended.returncode == status, ended.stdout + ended.stderr
        return ended.stdout + ended.stderr

    def install(self, **options):
        """From the checkout, which is an editable install."""
        sayso = Path(sys.executable).with_name("sayso")
        return self.sudo(sayso, "service", "install", "--root", self.root, "--account", self.account, **options)

    def refuse_once(self, verb):
        (self.root / f"run/refuse-{verb}").touch()


@pytest.fixture
def machine():
    assert os.geteuid() == 0, "These tests make accounts, and need root: run `make test-service`."
    machine = Machine(Path(tempfile.mkdtemp(prefix="sayso-service-")))
    try:
        machine.prepare()
        yield machine
    finally:
        subprocess.run([machine.root / "bin/systemctl", "stop"])
        system.remove_account(machine.account)
        system.remove_account(machine.user)
        shutil.rmtree(machine.root)
