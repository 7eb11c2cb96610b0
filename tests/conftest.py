"""Settings for every test: the shared fixtures, isolation from the user's own gate, and seeded property tests."""

import compileall
import gc
import logging
import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from sayso.hook.install import command_line
from tests.support.coding_agents import User

# Container images often forbid bytecode files. Each process that a test starts would then compile Sayso afresh.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# A background job ignores Ctrl-C, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# As in the gate itself. By default, looking for garbage takes a quarter of the time that imports do.
gc.set_threshold(50_000, 20, 50)

pytest_plugins = [
    "tests.support.harness",
    "tests.support.postgres",
    "tests.support.processes",
]

settings.register_profile(
    "quick", derandomize=True, max_examples=50, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")


def pytest_configure(config):
    """Compiles once, before the workers start. Tests that mutate a copy of the source then copy its bytecode too."""
    if not hasattr(config, "workerinput"):
        for folder in ("bot", "gate", "storage", "client/sayso", "bench"):
            compileall.compile_dir(config.rootpath / folder, quiet=2)


def pytest_collection_finish():
    gc.freeze()  # The modules and tests stay to the end, so no later collection need walk them.


@pytest.fixture(scope="session", autouse=True)
def _isolated_session(tmp_path_factory):
    """Covers the fixtures that outlive a test, which are set up before `sayso_home`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAYSO_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("SAYSO_URL", raising=False)
        patch.delenv("SAYSO_KEY", raising=False)
        yield


@pytest.fixture(autouse=True)
def sayso_home(tmp_path_factory, monkeypatch):
    """An empty SAYSO_HOME for each test."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("SAYSO_HOME", str(home))
    return home


@pytest.fixture
def user(tmp_path, monkeypatch):
    """An empty home folder, for whatever looks at coding agents' settings."""
    return User(tmp_path, monkeypatch)


@pytest.fixture
def odd_installation(user, monkeypatch):
    """A folder with an odd name, from whose links `python` and `sayso` the installer takes the hook to be running."""
    folder = user.home / "it's $here"
    folder.mkdir()
    (folder / "python").symlink_to(os.path.realpath(sys.executable))
    (folder / "sayso").symlink_to(command_line._LAUNCHER.parents[1])
    monkeypatch.setattr(sys, "executable", str(folder / "python"))
    monkeypatch.setattr(command_line, "_LAUNCHER", folder / "sayso/hook/sayso-hook")
    return folder


@pytest.fixture(autouse=True)
def _root_log_level():
    """`sayso serve` raises it, which would hide warnings from the tests that follow one that ran it in this process."""
    level = logging.root.level
    yield
    logging.root.setLevel(level)
