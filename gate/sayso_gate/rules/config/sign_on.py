"""The table `[sign_on]`: the OpenID Connect provider through which reviewers sign in to the inbox."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from sayso_gate.rules.callbacks import parse
from sayso_gate.rules.config.values import Duration, Secret, Section, ServiceUrl

DISCOVERY_PATH = "/.well-known/openid-configuration"
SIGN_IN_LIFE = timedelta(days=7)  # of one made by link, and the most for any


def _check_issuer(text: str) -> str:
    if parse(text).raw_query_string or text.endswith(DISCOVERY_PATH):
        raise ValueError(f"write only the issuer, with no query and without {DISCOVERY_PATH}")
    return text


def _check_scope(text: str) -> str:
    if not re.fullmatch(r"[!#-\[\]-~]+", text):
        raise ValueError('write each scope in quotes of its own, like ["email", "groups"]')
    return text


def _check_life(life: timedelta) -> timedelta:
    if life > SIGN_IN_LIFE:
        raise ValueError(f"a sign-in lasts at most {SIGN_IN_LIFE.days} days")
    return life


def _check_filled(text: str) -> str:
    if not text:
        raise ValueError("it is empty; fill it in or remove it")
    return text


ProviderName = Annotated[str, AfterValidator(_check_filled)]  # compared exactly, since letter case counts there


class SignOn(Section):
    issuer: Annotated[ServiceUrl, AfterValidator(_check_issuer)]
    client_id: ProviderName
    client_secret: Secret | None = None
    required: bool = Field(default=False, strict=True)
    lasts: Annotated[Duration, AfterValidator(_check_life)] = timedelta(hours=12)
    scopes: tuple[Annotated[str, AfterValidator(_check_scope)], ...] = ("email",)
    groups_claim: ProviderName = "groups"
    allowed_groups: tuple[ProviderName, ...] = ()
