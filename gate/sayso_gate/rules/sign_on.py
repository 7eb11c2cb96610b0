"""Which of the configuration's reviewers a provider's claims describe. No claim ever makes a reviewer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sayso_gate.model.errors import Forbidden
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.emails import address_in
from sayso_gate.rules.config.sign_on import SignOn

Claims = Mapping[str, Any]


@dataclass(frozen=True)
class Admission:
    reviewer: str
    subject: str
    groups: tuple[str, ...]  # the provider's, as far as the configuration's groups name them


def missing_claims(config: Config, settings: SignOn, claims: Claims) -> list[str]:
    """Those that are needed here and an ID token has left out. The provider may give them when it is asked."""
    missing: list[str] = []
    if not _with_subject(config, claims) and not claims.keys() >= {"email", "email_verified"}:
        missing += ["email", "email_verified"]  # as a pair, so that neither vouches for another address
    if (settings.allowed_groups or _named_groups(config)) and settings.groups_claim not in claims:
        missing.append(settings.groups_claim)
    return missing


def admit(config: Config, settings: SignOn, reviewer: str, claims: Claims) -> Admission:
    groups = _groups(claims.get(settings.groups_claim))
    if settings.allowed_groups and groups.isdisjoint(settings.allowed_groups):
        raise Forbidden("not_in_group", "Your provider lists you in none of the groups that may sign in here.")
    return Admission(reviewer, claims["sub"], tuple(sorted(groups & _named_groups(config))))


def admission_digests(config: Config, keys: Keys) -> dict[str, bytes]:
    """For each reviewer, a digest of the settings that admit them. Their single sign-ons end when it changes."""
    if (settings := config.sign_on) is None:
        return {}
    shared = settings.issuer, settings.client_id, settings.groups_claim, sorted(settings.allowed_groups)
    return {
        name: keys.lookup_hash("grounds", shared, name, reviewer.subject, sorted(reviewer.email))
        for name, reviewer in config.reviewers.items()
    }


def reviewer_with(config: Config, claims: Claims) -> str:
    address = address_in(email) if isinstance(email := claims.get("email"), str) else None
    is_verified = claims.get("email_verified") is True
    by_subject = _with_subject(config, claims)
    # Unlike in `reviewers_at`, dots and a `+tag` count: at a provider, they can tell two people apart.
    by_address = {
        name
        for name, reviewer in config.reviewers.items()
        if address and is_verified and address in (*reviewer.email, address_in(name))
    }
    if len(by_subject | by_address) > 1:
        raise Forbidden("ambiguous", "Your account fits more than one reviewer. Ask the gate's operator to fix that.")
    # An address can pass to someone else, so it never stands in for a subject that the configuration gives.
    for name in by_subject or by_address:
        if by_subject or config.reviewers[name].subject is None:
            return name
    known_by = f"the address {address}" if is_verified and address else "no verified e-mail address"
    raise Forbidden(
        "not_reviewer",
        "Your provider knows you, but you are not a reviewer here. To be added, tell the gate's operator that "
        f"your account has the subject “{claims['sub']}” and {known_by}.",
    )


def _with_subject(config: Config, claims: Claims) -> set[str]:
    return {name for name, reviewer in config.reviewers.items() if reviewer.subject == claims["sub"]}


def _named_groups(config: Config) -> set[str]:
    return {group.sign_on for group in config.groups.values() if group.sign_on}


def _groups(claim: object) -> set[str]:
    """Some providers send a single group without a list around it."""
    return {name for name in (claim if isinstance(claim, list) else [claim]) if isinstance(name, str)}
