"""Asks the gate whether it is running and ready."""

from pathlib import Path

import aiohttp

from sayso.home import URL_FILE
from sayso_bot.cli.doctor.findings import Finding, Subject
from sayso_bot.server.process import url_from_here
from sayso_gate.rules.config import Config
from sayso_storage.db.writability import DISK_FULL, READ_ONLY

_GATE = Subject("gate")
ANSWER_SECONDS = 3
_WRITE_FIXES = {DISK_FULL: "free some space on it", READ_ONLY: "point `database` at the primary, or allow writes"}


async def check_gate(config: Config, home: Path) -> Finding:
    urls = _urls(config, home)
    for url in urls:
        if finding := await _check_at(url):
            return finding
    return _GATE.warning(f"is not running at {next(iter(urls), config.listen)}", "start it with `sayso serve`")


async def _check_at(url: str) -> Finding | None:
    """None if nothing listens there."""
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=ANSWER_SECONDS)) as session,
            session.get(f"{url}/readyz", allow_redirects=False) as response,
        ):
            if response.status == 503 and '"outdated"' in await response.text():
                fix = "give it the other replicas' file, or run `sayso reload`"
                return _GATE.failed(f"is running at {url}, but its configuration is not the one in force", fix)
            if response.status == 503:
                for cause, fix in _WRITE_FIXES.items():
                    if cause in await response.text():
                        return _GATE.failed(f"is running at {url}, but {cause}", fix)
                return _GATE.failed(f"is running at {url}, but its database does not answer", "repair the database")
            if response.status == 200 and await response.json() == {"status": "ok"}:
                return _GATE.ok(f"is running and ready at {url}")
    except aiohttp.ClientConnectorError:
        return None
    except TimeoutError:
        return _GATE.failed(f"does not answer at {url}", "read its log, and restart it")
    except (aiohttp.ClientError, ValueError):
        pass  # neither HTTP nor JSON
    return _GATE.failed(f"something that is not Sayso answers at {url}", "stop that program, or change `listen`")


def _urls(config: Config, home: Path) -> list[str]:
    """The file's address; then the one that the gate wrote down, since port 0 and `--listen` lead elsewhere."""
    host, port = config.bind
    written = [(home / URL_FILE).read_text("utf-8-sig").strip()] if (home / URL_FILE).exists() else []
    return list(dict.fromkeys([url_from_here(host, port), *written] if port else written))
