"""A policy as an auditor may read it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import pydantic_core

from sayso_gate.model.json import Json
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config import Config
from sayso_gate.rules.masking.masker import Masker
from sayso_gate.rules.masking.settings import masked_setting


def policy_name(config: Config, keys: Keys) -> str:
    """What the trail calls a policy. With the rest in view, the plain hash would confirm a guess at a masked value."""
    if conceals_secret(config):
        return keys.lookup_hash("policy", config.policy_hash)[:16].hex()
    return config.policy_hash


def conceals_secret(config: Config) -> bool:
    """Whether `masked_policy` masks anything, or leaves out the URL of an MCP server, which may hold a token."""
    policy = _as_json(config.policy())
    return bool(config.mcp) or _masked(policy, _mask_of(config)) != _masked(policy, str)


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
    masked: Json = _masked(_as_json(policy), _mask_of(config))
    return masked


def _mask_of(config: Config) -> Callable[[str], str]:
    return partial(masked_setting, masker=Masker(config.secret_values(), config.secret_args))


def _as_json(policy: object) -> Any:
    return msgspec.json.decode(pydantic_core.to_json(policy))


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _masked(item, mask) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value
