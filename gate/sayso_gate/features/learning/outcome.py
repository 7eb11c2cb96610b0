"""What holds after someone has used a control, so that no confirmation promises more."""

from collections.abc import Sequence

from msgspec import Struct


class Changed(Struct, frozen=True, omit_defaults=True):
    """What was changed, and what lets it through all the same."""

    name: str
    still_passes_on: tuple[str, ...] = ()  # the reviewers whose record or grant does
    policy_may_allow: bool = False

    def worded(self, done: str, if_it_asks: str | None = None) -> str:
        """`done` says what was changed. `if_it_asks` replaces it where nothing lets the calls through any more."""
        caveats = caveats_of(self.still_passes_on, self.policy_may_allow)
        return " ".join([done, *caveats]) if caveats else if_it_asks or done


def caveats_of(still_passes_on: Sequence[str], policy_may_allow: bool) -> list[str]:
    caveats = (
        still_passes_on and f"It still passes {on_record_of(still_passes_on)}.",
        policy_may_allow and "Policy may still allow it without asking; only the operator can change that.",
    )
    return [caveat for caveat in caveats if isinstance(caveat, str)]


def on_record_of(reviewers: Sequence[str]) -> str:
    return f"on the record of {', '.join(reviewers)}"
