"""The `[telegram]` table of the configuration."""

import re
from typing import Annotated, ClassVar

from pydantic import AfterValidator, SecretStr

from sayso_gate.rules.config import ChannelSettings, Secret, ServiceUrl


def _check_token(token: SecretStr) -> SecretStr:
    # The token becomes part of a URL's path.
    if not re.fullmatch(r"[A-Za-z0-9:_-]+", token.get_secret_value()):
        raise ValueError("copy the token alone from @BotFather; it looks like 123456:ABC-def")
    return token


class Settings(ChannelSettings):
    user_pattern: ClassVar[str] = r"[1-9][0-9]{0,17}"
    user_hint: ClassVar[str] = "write the person's numeric id, not an @name; the bot tells it to whoever sends /start"
    chat_pattern: ClassVar[str] = r"-?[1-9][0-9]{0,17}(/[1-9][0-9]{0,9})?"
    chat_hint: ClassVar[str] = 'write "telegram:ID" or "telegram:ID/TOPIC"; send /start@YOUR_BOT in the chat to see it'

    token: Annotated[Secret, AfterValidator(_check_token)]
    webhook_url: ServiceUrl | None = None  # without it, the gate long-polls
    api_url: ServiceUrl = "https://api.telegram.org"
