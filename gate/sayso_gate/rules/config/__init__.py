"""The configuration: TOML, and the only source of rights."""

from sayso_gate.rules.config.callers import Caller
from sayso_gate.rules.config.channels import ChannelSettings
from sayso_gate.rules.config.load import ConfigError, load_config
from sayso_gate.rules.config.model import Config
from sayso_gate.rules.config.routes import Roster, Route, Stage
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
