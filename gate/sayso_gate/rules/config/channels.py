"""What the tables of all chat channels have in common."""

from typing import ClassVar

from sayso_gate.rules.config.values import (
    Section,
)


class ChannelSettings(Section):
    """A chat channel's table. The patterns say what its ids look like, and the hints how to find them."""

    user_pattern: ClassVar[str]
    user_hint: ClassVar[str]
    chat_pattern: ClassVar[str]
    chat_hint: ClassVar[str]
    group_pattern: ClassVar[str | None] = None  # None: the platform has no groups of users
    group_hint: ClassVar[str] = "this platform has no groups of users; list the `reviewers` instead"
