"""Runs the doctor on a configuration. Every address in it belongs to the test."""

import json
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest

from sayso_bot.cli.doctor.examine import examine
from tests.support.harness import SECRET_KEY


class Report(list):
    def about(self, subject):
        return [finding for finding in self if finding.subject == subject]

    def shows(self, level, subject, words=""):
        return any(f.level == level and words in f"{f.message} {f.fix}" for f in self.about(subject))

    @property
    def failures(self):
        return [finding for finding in self if finding.level == "failed"]


@dataclass
class Doctor:
    home: Path
    closed_port: int

    def write(self, config="", *, database=None, key=SECRET_KEY, listen=None, chats=()):
        listen = listen or f"127.0.0.1:{self.closed_port}"
        storage = f"database = {json.dumps(database)}\nsecret_keys = [{json.dumps(key)}]" if database else ""
        tables = (chat.config(f"http://{listen}") for chat in chats)
        path = self.home / "sayso.toml"
        path.write_text("\n".join([f'listen = "{listen}"', storage, config, *tables]))
        path.chmod(0o600)
        return path

    async def __call__(self, config="", **options):
        self.write(config, **options)
        return await self.again()

    async def again(self):
        return Report(await examine(self.home / "sayso.toml", self.home))

    async def beside(self, gate, config="", **options):
        return await self(config, database=gate.database_url, listen=gate.url.removeprefix("http://"), **options)


@pytest.fixture
def doctor(sayso_home, user):
    with socket.socket() as reserved:  # bound and not listening, so that it refuses connections
        reserved.bind(("127.0.0.1", 0))
        yield Doctor(sayso_home, reserved.getsockname()[1])
