"""Finds the channels' folders, and reads the configuration with every channel's table known."""

from importlib import import_module
from pathlib import Path

from sayso_bot import channels
from sayso_gate.rules.config import ChannelSettings, Config, load_config


def channels_with(module: str) -> list[str]:
    """The names of the channels whose folder holds this module. None of them is imported."""
    folders = (path.parent for root in channels.__path__ for path in Path(root).glob("*/channel.py"))
    return sorted(folder.name for folder in folders if (folder / f"{module}.py").exists())


def channel_settings() -> dict[str, type[ChannelSettings]]:
    return {name: import_module(f"sayso_bot.channels.{name}.settings").Settings for name in channels_with("settings")}


def read_config(path: Path, unread: list[str] | None = None) -> Config:
    return load_config(path, channel_settings(), unread)
