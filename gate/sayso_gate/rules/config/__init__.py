"""The configuration: TOML, and the only source of rights."""

from sayso_gate.rules.config.load import ConfigError, load_config
from sayso_gate.rules.config.model import Caller, ChannelSettings, Config, Roster, Route, Stage
from sayso_gate.rules.config.values import Duration, Secret, Section, ServiceUrl

__all__ = [
    "Caller",
    "ChannelSettings",
    "Config",
    "ConfigError",
    "Duration",
    "Roster",
    "Route",
    "Secret",
    "Section",
    "ServiceUrl",
    "Stage",
    "load_config",
]
