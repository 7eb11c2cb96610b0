"""Runs every check, and lets none of them stop the others."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvloop

from sayso.home import URL_FILE
from sayso_bot.cli.doctor.chats import check_channel, check_connections, check_last_cards
from sayso_bot.cli.doctor.coding_agents import check_as_requester, check_coding_agents
from sayso_bot.cli.doctor.configuration import CONFIGURATION, check_configuration
from sayso_bot.cli.doctor.database import check_database
from sayso_bot.cli.doctor.findings import Finding, Level, Subject
from sayso_bot.cli.doctor.running import check_gate
from sayso_bot.cli.doctor.secret_files import check_secret_files
from sayso_bot.cli.doctor.sign_on import check_sign_on
from sayso_bot.cli.doctor.upstreams import check_upstream
from sayso_bot.server.settings import read_config
from sayso_bot.server.state import CONFIG_FILE
from sayso_gate.rules.config import Config, ConfigError
from sayso_storage.checkup import Vitals


def examine_account(chosen_config: Path | None, home: Path) -> list[Finding]:
    """The gate, as far as this account can see it, and then the account's coding agents."""
    path = chosen_config or home / CONFIG_FILE
    has_address = (home / URL_FILE).exists() or os.environ.get("SAYSO_URL")
    findings: list[Finding] = []
    if chosen_config or path.exists() or not has_address:
        findings += uvloop.run(examine(path, home))
    else:
        with _contained("gate", findings):
            findings += check_as_requester()
    with _contained("hook", findings):
        findings += check_coding_agents(Path.cwd())
    return findings


async def examine(path: Path, home: Path) -> list[Finding]:
    try:
        config = read_config(path)
    except ConfigError as error:
        fix = "correct that, or run `sayso init` if there is no configuration yet; all other checks wait for it"
        return [CONFIGURATION.failed(mistake, fix) for mistake in str(error).splitlines()]

    findings: list[Finding] = []
    with _contained("configuration", findings):
        findings += check_configuration(config, path)
    with _contained("secrets", findings):
        findings += check_secret_files(config, path, home)
    gate_running = False
    with _contained("gate", findings):
        findings.append(gate := await check_gate(config, home))
        gate_running = gate.level is Level.OK

    (stored, vitals), channels, upstreams, sign_on = await asyncio.gather(
        _database(config, home, gate_running),
        asyncio.gather(*(_channel(config, name, gate_running) for name in config.channels)),
        asyncio.gather(*(_upstream(config, name) for name in config.mcp)),
        _sign_on(config),
    )
    probed = [finding for channel in channels for finding in channel]
    reported = (
        [*check_connections(vitals.statuses), *check_last_cards(config, vitals.last_cards, probed)] if vitals else []
    )
    listed = [finding for upstream in upstreams for finding in upstream]
    return [*findings, *stored, *probed, *reported, *listed, *sign_on]


async def _database(config: Config, home: Path, gate_running: bool) -> tuple[list[Finding], Vitals | None]:
    crashes: list[Finding] = []
    with _contained("database", crashes):
        return await check_database(config, home, gate_running)
    return crashes, None


async def _channel(config: Config, name: str, gate_running: bool) -> list[Finding]:
    findings: list[Finding] = []
    with _contained(name, findings):
        findings += await check_channel(config, name, gate_running)
    return findings


async def _upstream(config: Config, name: str) -> list[Finding]:
    findings: list[Finding] = []
    with _contained(f"mcp.{name}", findings):
        findings += await check_upstream(config, name)
    return findings


async def _sign_on(config: Config) -> list[Finding]:
    findings: list[Finding] = []
    with _contained("sign_on", findings):
        findings += await check_sign_on(config)
    return findings


@contextmanager
def _contained(subject: str, findings: list[Finding]) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        findings.append(Subject(subject).failed(f"the Python module {error.name} is missing", "install Sayso again"))
    except Exception as error:  # a library's own text may quote a token
        cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
        fix = "run this as the gate's user, and check the addresses in the configuration"
        findings.append(Subject(subject).failed(f"the check broke off ({cause})", fix))
