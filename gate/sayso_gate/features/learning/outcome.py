"""What holds after someone has used a control, so that no confirmation promises more."""

from collections.abc import Sequence

from msgspec import Struct


class Changed(Struct, frozen=True, omit_defaults=True):
    """What was changed, and what lets it through all the same."""

    name: str
    still_passes_on: tuple[str, ...] = ()  # the reviewers whose record or grant does
    policy_may_allow: bool = False
    other_readers_ask: bool = False  # "every known shell reader" had passed, and was forgotten with it

    @property
    def caveats(self) -> list[str]:
        caveats = (
            self.still_passes_on and f"It still passes {on_record_of(self.still_passes_on)}.",
            self.policy_may_allow and "Policy may still allow it without asking; only the operator can change that.",
            self.other_readers_ask and 'Other commands that passed only as "every known shell reader" ask again too.',
        )
        return [caveat for caveat in caveats if isinstance(caveat, str)]

    def worded(self, done: str, if_it_asks: str | None = None) -> str:
        """`done` says what was changed. `if_it_asks` replaces it where nothing lets the calls through any more."""
        return " ".join([done, *self.caveats]) if self.caveats else if_it_asks or done


def on_record_of(reviewers: Sequence[str]) -> str:
    return f"on the record of {', '.join(reviewers)}"
