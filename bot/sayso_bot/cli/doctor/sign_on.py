"""Whether the single sign-on provider answers, and whether every reviewer can come in through it."""

from sayso_bot.cli.doctor.findings import Finding, Subject
from sayso_gate.engine.clock import Clock
from sayso_gate.features.people.sign_on import redirect_uri
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.emails import address_in

SIGN_ON = Subject("sign_on")


async def check_sign_on(config: Config) -> list[Finding]:
    if config.sign_on is None:
        return []
    from sayso_gate.features.people.provider import Provider, ProviderTrouble

    try:
        await Provider(config.sign_on, Clock()).fetch_keys()
        findings = [SIGN_ON.ok(f"the provider answers; it must allow the redirect URI {redirect_uri(config)}")]
    except ProviderTrouble as trouble:
        findings = [SIGN_ON.failed(f"the provider {trouble.cause}", "check `issuer` in [sign_on]")]
    for name, reviewer in config.reviewers.items():
        if not (reviewer.subject or reviewer.email or address_in(name)):
            fix = f"add `email` or `subject` to [reviewers.{name}]"
            findings.append(SIGN_ON.warning(f"{name} cannot sign in through the provider", fix))
        if reviewer.key and config.sign_on.required:
            fix = f"remove `key` from [reviewers.{name}], unless that is meant"
            findings.append(SIGN_ON.warning(f"{name} can still answer with a key, without the provider", fix))
    return findings
