"""Checks how secrets lie on the disk: who can read them, and whether a reviewer's key is among them."""

import shlex
import stat
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sayso.home import REQUESTER_KEY_FILE
from sayso_bot.cli.doctor.findings import Finding, Subject
from sayso_bot.server.state import SECRET_KEY_FILE
from sayso_gate.rules.config import Config

_SECRETS = Subject("secrets")


def check_secret_files(config: Config, path: Path, home: Path) -> list[Finding]:
    tables = tomllib.loads(path.read_text("utf-8-sig"))  # `config` no longer knows where a secret came from
    findings = [*_modes(config, tables, path, home), *_reviewer_keys(config, tables)]
    return findings or [_SECRETS.ok("no file with a secret is open to other users")]


def _modes(config: Config, tables: dict[str, Any], path: Path, home: Path) -> Iterator[Finding]:
    written = list(_strings(tables))
    files = [path.parent / Path(name).expanduser() for source, name in map(_source, written) if source == "file"]
    files += [home / SECRET_KEY_FILE, home / REQUESTER_KEY_FILE]
    if any(secret in written and not _is_hash(secret) for secret in config.secret_values()):
        files.append(path)
    for file in dict.fromkeys(files):
        if file.is_file() and file.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
            yield _SECRETS.warning(
                f"{file} holds a secret, and its mode lets other users read it", f"chmod 600 {shlex.quote(str(file))}"
            )
    if path.stat().st_mode & stat.S_IWOTH:
        yield _SECRETS.failed(
            f"the mode of {path} lets any user write to it, and so become a reviewer",
            f"chmod o-w {shlex.quote(str(path))}",
        )


def _reviewer_keys(config: Config, tables: dict[str, Any]) -> Iterator[Finding]:
    for name, reviewer in config.reviewers.items():
        in_the_clear = reviewer.key and not _is_hash(reviewer.key.get_secret_value())
        if in_the_clear and _source(tables["reviewers"][name]["key"])[0] != "env":
            yield Subject(f"reviewers.{name}.key").warning(
                "is on the disk in the clear, so an agent that reads it can approve its own requests",
                'put "sha256:HASH" in its place; `printf %s "$KEY" | sha256sum` prints the hash',
            )


def _source(written: str) -> tuple[str, str]:
    source, _, name = written.partition(":")
    return source.strip().lower(), name.strip()


def _is_hash(secret: str) -> bool:
    return _source(secret)[0] == "sha256"


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
