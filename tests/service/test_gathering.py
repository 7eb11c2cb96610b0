"""Set-ups that cannot move are refused before anything is packed."""

import io

import pytest

from sayso_bot.cli.service import archive
from sayso_bot.cli.service.gathering import gather
from sayso_bot.cli.terminal import Failure
from sayso_storage.embedded.lock import FileLock

KEY = "5a" * 32


@pytest.mark.parametrize(
    ("name", "text", "fix"),
    [
        ("sayso.toml", '[requesters.agent]\nkey = "env:DROPPED_BY_SUDO"', "--preserve-env"),
        ("sayso.toml", f'database = "postgresql:///sayso"\nsecret_keys = ["{KEY}"]', "by hand"),
        ("sayso.toml", 'listen = "127.0.0.1:0"', "fixed port"),
        ("secret.key", KEY, "--config"),
    ],
)
def test_the_refusal_says_what_to_do(sayso_home, name, text, fix):
    (sayso_home / name).write_text(text)
    with pytest.raises(Failure, match=fix):
        gather(sayso_home, None, io.BytesIO())


def test_a_running_gates_database_is_not_copied(sayso_home, monkeypatch):
    monkeypatch.setattr(archive, "_LOCK_SECONDS", 0)
    (sayso_home / "sayso.toml").touch()
    (sayso_home / "postgres").mkdir()
    with FileLock(sayso_home / "postgres/gate.lock") as lock:
        assert lock.try_acquire()
        with pytest.raises(Failure, match="Stop `sayso serve`"):
            gather(sayso_home, None, io.BytesIO())
