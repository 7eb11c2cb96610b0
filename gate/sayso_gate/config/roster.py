"""What changes without a reload. It only picks among the configuration's reviewers, and can never add one."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Roster:
    away: frozenset[str] = frozenset()
    users: Mapping[str, frozenset[str]] = field(default_factory=dict)  # of a platform's group, by `CHANNEL:ID`
