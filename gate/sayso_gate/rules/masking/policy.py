"""A policy as an auditor may read it."""

from typing import Any

import msgspec
import pydantic_core

from sayso_gate.model.json import Json
from sayso_gate.rules.config import Config
from sayso_gate.rules.masking.masker import Masker


def masked_policy(config: Config) -> Json:
    """It outlasts every erasure, so it names reviewers without their accounts and addresses."""
    policy = config.policy() | {
        "reviewers": list(config.reviewers),
        "requesters": {
            name: requester.model_dump(include={"route", "trust_annotations", "acts_for_nobody"})
            for name, requester in config.requesters.items()
        },
        "mcp": {
            name: {"origin": server.origin, "credential": server.credential} for name, server in config.mcp.items()
        },
    }
    masked: Json = _masked(msgspec.json.decode(pydantic_core.to_json(policy)), Masker(config.secret_values()))
    return masked


def _masked(value: Any, masker: Masker) -> Any:
    if isinstance(value, dict):
        return {name: _masked(item, masker) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_masked(item, masker) for item in value]
    return masker.text(value) if isinstance(value, str) else value
