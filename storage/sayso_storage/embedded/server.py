"""One Postgres server on one data folder: creating the data, starting, and stopping."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sayso_storage.db.connecting import RUNTIME_PREFIX, RUNTIME_ROOT, require_own_folder, runtime_suffix
from sayso_storage.db.errors import StorageError
from sayso_storage.db.writability import DISK_FULL, LOG_SEGMENT, is_full
from sayso_storage.embedded.account import account_for
from sayso_storage.embedded.lock import POLL_SECONDS, FileLock
from sayso_storage.embedded.programs import DATA, anyone_can_run, binaries, copy_server

_USER = "sayso"
_PORT = 5432  # only names the socket file

_SETTINGS = {
    "listen_addresses": "",
    "port": _PORT,
    "jit": "off",
    "log_checkpoints": "off",
    # A failed statement's message can quote its values, so only the server's own events are logged.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
}

# Runs a program beside a watcher that stops it when our end of its standard input closes. The kernel closes that
# even on kill -9. INT asks Postgres for a fast shutdown; TERM ends one that has not yet set up its handlers.
_TIED_TO_PARENT = """
exec 3<&0 </dev/null
{ trap '' INT TERM; read -r _ <&3; kill -INT 0; kill -TERM 0; } &
exec "$@" 3<&-
"""


@dataclass(frozen=True)
class Postmaster:
    """What a server says about itself in `postmaster.pid`."""

    pid: int
    socket_folder: Path
    ready: bool

    @property
    def url(self) -> str:
        return f"postgresql://{_USER}@/postgres?host={self.socket_folder}&port={_PORT}"


def read_postmaster(folder: Path) -> Postmaster | None:
    try:
        lines = (folder / DATA / "postmaster.pid").read_text(errors="replace").split("\n")
        return Postmaster(pid=int(lines[0]), socket_folder=Path(lines[4]), ready=lines[7].strip() == "ready")
    except (FileNotFoundError, IndexError, ValueError):  # the server writes the file piece by piece
        return None


class Server:
    """The server for `folder`. The caller holds `lock`, and every process of the server inherits it."""

    def __init__(self, folder: Path, lock: FileLock) -> None:
        self._folder = folder
        self._lock = lock
        self._log = folder / "postgres.log"
        self._programs = self._installed = binaries(folder)
        self._account = account_for(folder)
        self._process: subprocess.Popen[bytes] | None = None

        identity = os.fstat(lock.descriptor)
        prefix = f"{RUNTIME_PREFIX}{identity.st_dev:x}-{identity.st_ino:x}-"
        self._clear_leftovers(prefix)
        suffix = runtime_suffix(self._account.uid if self._account else os.geteuid())
        self._runtime = Path(tempfile.mkdtemp(suffix, prefix, RUNTIME_ROOT))

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def swept(self) -> bool:
        """Whether a cleaner of /tmp has taken the socket, or the copy of the programs."""
        if self._has_its_runtime():
            return False
        # A server that shuts down removes its own socket, but only after it has ceased to be ready.
        postmaster = read_postmaster(self._folder)
        return postmaster is not None and postmaster.ready

    async def restart(self) -> None:
        """At the same URL, with a runtime folder that is made anew."""
        await self.stop()
        with suppress(FileNotFoundError):
            require_own_folder(str(self._runtime))
        shutil.rmtree(self._runtime, ignore_errors=True)
        self._runtime.mkdir(mode=0o700)
        self._fill_runtime()
        await self.start()

    async def prepare(self) -> None:
        """Make the programs and the data usable by the server's account, creating the data on first use."""
        self._fill_runtime()
        data = self._folder / DATA
        if not data.exists():
            await self._create(data)
        elif self._account and data.stat().st_uid != self._account.uid:  # restored from a backup by root
            self._account.take_over(data)

    async def start(self) -> str:
        """Start the server, and return its URL once it accepts connections."""
        settings = {**_SETTINGS, "unix_socket_directories": self._runtime}
        options = [f"--{name}={value}" for name, value in settings.items()]
        process = self._spawn("postgres", self._folder / DATA, options)
        while self.running:
            postmaster = read_postmaster(self._folder)
            if postmaster and postmaster.pid == process.pid and postmaster.ready:
                return postmaster.url
            await asyncio.sleep(POLL_SECONDS)
        raise self._failure("start")

    async def stop(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
        await self._ended()

    async def close(self) -> None:
        await self.stop()
        shutil.rmtree(self._runtime, ignore_errors=True)

    def _has_its_runtime(self) -> bool:
        try:
            require_own_folder(str(self._runtime))
        except OSError:
            return False
        return all(map(os.path.exists, (self._runtime / f".s.PGSQL.{_PORT}", self._programs / "postgres")))

    def _fill_runtime(self) -> None:
        if self._account:
            if not anyone_can_run(self._installed):
                self._programs = copy_server(self._installed, self._runtime)
            self._account.take_over(self._runtime)

    def _clear_leftovers(self, prefix: str) -> None:
        for runtime in RUNTIME_ROOT.glob(f"{prefix}*"):
            shutil.rmtree(runtime, ignore_errors=True)
        # We hold the lock, so no server of ours is alive, though its process id may be in use again and would
        # make Postgres refuse to start. A server that somebody started by hand keeps its file.
        postmaster = read_postmaster(self._folder)
        if postmaster and postmaster.socket_folder.name.startswith(RUNTIME_PREFIX):
            (self._folder / DATA / "postmaster.pid").unlink()

    async def _create(self, data: Path) -> None:
        # Built aside and renamed, so that an interrupted first start leaves no half-made database.
        draft = data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        if self._account:
            self._account.take_over(draft)
        # Trust is safe: there is no TCP, and only the server's account can enter the socket's folder.
        options = [f"--username={_USER}", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C"]
        initdb = self._spawn("initdb", draft, [*options, "--no-instructions"])
        await self._ended()
        await self.stop()
        if initdb.returncode != 0:
            raise self._failure("create its data")
        draft.rename(data)

    def _spawn(self, program: str, data: Path, options: list[str]) -> subprocess.Popen[bytes]:
        account = self._account
        # The child enters `data` while still root. Naming it through /proc then bypasses closed parent folders.
        data_name = "/proc/self/cwd" if account and sys.platform == "linux" else data
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TIED_TO_PARENT, "sh", self._programs / program, "-D", data_name, *options],
                cwd=data,
                env={"LC_ALL": "C", "TZ": "UTC"},  # none of the gate's secrets, and no stray PG* setting
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[self._lock.descriptor],
                start_new_session=True,  # Ctrl-C must reach only the gate, which still needs its database
                user=account.uid if account else None,
                group=account.gid if account else None,
                extra_groups=[] if account else None,
            )
        return self._process

    async def _ended(self) -> None:
        while self.running:  # noqa: ASYNC110 - uvloop's subprocesses cannot switch accounts, and Popen has no event
            await asyncio.sleep(POLL_SECONDS)

    def _failure(self, task: str) -> StorageError:
        if is_full(self._folder, LOG_SEGMENT):  # then its log may not say so
            return StorageError(f"The embedded Postgres could not {task}, because {DISK_FULL}: {self._folder}")
        last_lines = "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])
        return StorageError(f"The embedded Postgres could not {task}. {self._log} ends:\n{last_lines}")
