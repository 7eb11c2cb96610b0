"""The `[pigeon]` table of the configuration."""

from typing import ClassVar

from sayso_gate.rules.config import ChannelSettings


class Settings(ChannelSettings):
    user_pattern: ClassVar[str] = r"loft\d+"
    user_hint: ClassVar[str] = "write the loft's name, such as loft1"
    chat_pattern: ClassVar[str] = user_pattern
    chat_hint: ClassVar[str] = user_hint

    path: str
