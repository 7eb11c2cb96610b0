"""Checks a valid configuration for what its author is unlikely to have meant."""

from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path

from pydantic import SecretStr

from sayso_bot.cli.doctor.findings import Finding, Subject
from sayso_gate.features.tracing.tracing import HOW_TO_GET_SDK, NO_SDK, has_sdk
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.callers import LOCAL_REQUESTER, Requester
from sayso_gate.rules.config.load import with_places
from sayso_gate.rules.config.routes import DEFAULT_ROUTE
from sayso_gate.rules.policy.surprises import find_surprises

CONFIGURATION = Subject("configuration")


def check_configuration(config: Config, path: Path) -> Iterator[Finding]:
    yield CONFIGURATION.ok(f"{path} is valid")
    yield from _policy(config, path)
    yield from _reviewers(config)
    if config.telemetry and not has_sdk():
        yield Subject("telemetry").failed(NO_SDK, HOW_TO_GET_SDK)
    if not _is_loopback(config.bind[0]) and not (config.public_url or "").startswith("https:"):
        yield Subject("listen").warning(
            f"the gate speaks plain HTTP on {config.listen}, so keys cross the network unless TLS stands in front",
            "put a proxy that ends TLS in front and name it in public_url, or listen on 127.0.0.1",
        )


def _policy(config: Config, path: Path) -> Iterator[Finding]:
    # The implied requester, without the key that `with_local_requester` would write to the disk.
    requesters = config.requesters or {LOCAL_REQUESTER: Requester.model_construct(key=SecretStr(""))}
    surprises = find_surprises(config.model_copy(update={"requesters": requesters}))
    for warning in with_places(path, path.read_text("utf-8-sig"), surprises):
        yield Subject("policy").warning(warning, "change that line; `sayso policy explain` shows what a rule does")


def _reviewers(config: Config) -> Iterator[Finding]:
    used = {requester.route for requester in config.requesters.values()} or {DEFAULT_ROUTE}
    used |= {rule.route for rule in config.rules if rule.route}
    asked = {name for route in map(config.route, used) for name in config.possible_reviewers(route)}
    for name, reviewer in config.reviewers.items():
        subject = Subject(f"reviewers.{name}")
        if name not in asked:
            yield subject.warning(
                "is on no route that a requester or a rule uses, and so is never asked",
                "name them in a stage of such a route, or remove them",
            )
        for channel in sorted(reviewer.chat_ids.keys() - config.channels.keys()):
            yield subject.warning(
                f"has an id for {channel}, which is not configured", f"add the [{channel}] table, or remove the id"
            )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
