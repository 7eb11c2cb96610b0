"""Those who call the gate, and their keys."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr

from sayso_gate.rules.callbacks import check_prefix, check_secret
from sayso_gate.rules.config.emails import Addresses
from sayso_gate.rules.config.routes import DEFAULT_ROUTE
from sayso_gate.rules.config.sign_on import ProviderName
from sayso_gate.rules.config.values import (
    BearerKey,
    Secret,
    Section,
    ZoneName,
    hash_key,
)

Role = Literal["requester", "reviewer", "auditor"]

LOCAL_REQUESTER = "local"  # implied where the configuration names no requester


class Requester(Section):
    key: BearerKey
    max_open: int = Field(default=1000, ge=1, le=10**9, strict=True)
    route: str = DEFAULT_ROUTE
    trust_annotations: bool = False
    acts_for_nobody: bool = False
    callback_urls: tuple[Annotated[str, AfterValidator(check_prefix)], ...] = ()
    callback_secret: Annotated[Secret, AfterValidator(check_secret)] | None = None


class Reviewer(Section):
    key: BearerKey | None = None
    email: Addresses = ()
    subject: ProviderName | None = None  # at the single sign-on provider
    timezone: ZoneName | None = None
    chat_ids: dict[str, str] = {}  # by channel; written as `slack = …` and `telegram = …`


class Auditor(Section):
    key: BearerKey


@dataclass(frozen=True)
class Caller:
    """Whom a bearer key belongs to."""

    role: Role
    name: str
    key_hash: str | None = field(default=None, compare=False, repr=False)  # none if no key was needed


def stored_hash(key: SecretStr) -> str:
    text = key.get_secret_value()
    return text.lower() if text.lower().startswith("sha256:") else hash_key(text)
