"""Gets a platform's tokens from flags, the configuration or prompts, and tries them."""

import asyncio
from collections.abc import Coroutine, Mapping
from typing import Any, TypeVar

from pydantic import SecretStr, ValidationError

from sayso_bot.cli.init import console
from sayso_bot.cli.init.config_file import ConfigFile
from sayso_bot.cli.init.platform import Platform, SetupError
from sayso_bot.server.settings import channel_settings
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.rules.config import ChannelSettings

_Result = TypeVar("_Result")
AnyPlatform = Platform[ChannelSettings]


def token_flag(platform: str, key: str) -> str:
    return f"--{platform}-{key}".replace("_", "-")


def call(platform_call: Coroutine[Any, Any, _Result]) -> _Result:
    try:
        return asyncio.run(platform_call)
    except Undeliverable as refusal:
        raise SetupError(f"{refusal}.") from None
    except TryAgain as failure:
        raise SetupError(f"{failure}. Check the network, and try again.") from None


def connect(file: ConfigFile, kind: type[AnyPlatform], given: Mapping[str, str]) -> AnyPlatform:
    """`given` holds keys of the channel's table. They replace the file's, once the platform has accepted them."""
    values = dict(given)
    configured = file.config.channels.get(kind.name)
    if configured is None:
        values |= _ask_for_tokens(kind, [key for key in kind.tokens if key not in values])
    platform = kind(_settings(kind, configured, values))
    console.done(f"Connected to {call(platform.connect())}.")
    for key in values.keys() & kind.tokens.keys():
        values[key] = file.keep_secret(f"{kind.name}.{key}", getattr(platform.settings, key).get_secret_value())
    file.put(kind.name, values=values, comment="reviewers get their cards here")
    return platform


def _ask_for_tokens(kind: type[AnyPlatform], missing: list[str]) -> dict[str, str]:
    if not missing:
        return {}
    console.tell(f"\n{kind.instructions()}\n")
    if not console.is_interactive():
        flags = " and ".join(token_flag(kind.name, key) for key in missing)
        raise SetupError(f"There is no terminal to ask on. Give {flags}, as env:NAME or file:PATH.")
    return {key: console.ask(f"{kind.tokens[key]} (hidden)", hidden=True) for key in missing}


def _settings(kind: type[AnyPlatform], configured: ChannelSettings | None, values: dict[str, str]) -> ChannelSettings:
    kept = configured.model_dump() if configured else {}
    table = {key: value.get_secret_value() if isinstance(value, SecretStr) else value for key, value in kept.items()}
    try:
        return channel_settings()[kind.name].model_validate(table | values)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]  # Pydantic's own text echoes the token
        place = ".".join(map(str, (kind.name, *problem["loc"])))
        raise SetupError(f"{place}: {problem['msg'].removeprefix('Value error, ')}.") from None
