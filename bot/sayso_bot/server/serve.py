"""`sayso serve`: runs the gate until it is told to stop, and reloads its configuration on SIGHUP."""

import asyncio
import gc
import resource
import signal
import sys
from pathlib import Path

import uvloop

from sayso.home import URL_FILE, home
from sayso_bot.server import first_run, logs
from sayso_bot.server.process import bind, local_url, run_gate
from sayso_bot.server.settings import read_config
from sayso_bot.server.state import CONFIG_FILE, with_local_requester, write_private
from sayso_gate.engine.clock import Clock

MOST_OPEN_FILES = 65536


def serve(config_path: Path | None, listen: str | None) -> None:
    logs.start()
    _allow_many_waiters()
    sys.setswitchinterval(0.0005)  # the loop waits so long at each system call while a thread is busy
    uvloop.run(_serve(config_path, listen, home()))


async def _serve(config_path: Path | None, listen: str | None, folder: Path) -> None:
    stop, hangup = asyncio.Event(), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hangup.set)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    path = config_path or folder / CONFIG_FILE
    is_first_run = config_path is None and not path.exists()
    if is_first_run:
        first_run.create_owner(path)
        print(f"Wrote {path}, with you as the reviewer `{first_run.OWNER}`.", flush=True)
    config = with_local_requester(read_config(path), folder)
    logs.set_level(config.log_level)
    with bind(config.model_copy(update={"listen": listen or config.listen})) as listener:
        url = local_url(listener)
        async with run_gate(config, folder, listener, Clock(), path=path, hangup=hangup, listen=listen) as services:
            write_private(folder / URL_FILE, url + "\n")
            greeting = await (
                first_run.welcome(services) if is_first_run else first_run.welcome_back(services, config_path)
            )
            print(f"Sayso is listening on {url}\n{greeting}", flush=True)
            _spare_the_collector()
            await stop.wait()


def _spare_the_collector() -> None:
    """What start-up made lives for ever, and nearly all that a call makes is freed by its reference count."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 50)


def _allow_many_waiters() -> None:
    """Each waiting client holds a connection, and the usual soft limit is about a thousand."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MOST_OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
