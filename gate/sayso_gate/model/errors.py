"""Refusals. The text is for people; each edge turns the kind into its own status or wording."""

from typing import ClassVar

from sayso_gate.model.halt import HALTED, STOP


class Refusal(Exception):
    """The gate said no and changed nothing."""

    status: ClassVar[int]

    def __init__(self, code: str, detail: str, *, field: str | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.field = field  # the edited argument at fault, beside which a form shows the text

    def __reduce__(self) -> tuple[object, ...]:
        """Pickled without its constructor, whose parameters differ from kind to kind."""
        return _blank, (type(self), *self.args), self.__dict__


def _blank(kind: type[Refusal], *args: object) -> Refusal:
    return kind.__new__(kind, *args)


class Malformed(Refusal):
    status = 400


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class TooSlow(Refusal):
    status = 408


class Conflict(Refusal):
    """The request has moved on, or is not what the caller took it for."""

    status = 409


class Halted(Conflict):
    def __init__(self) -> None:
        super().__init__(HALTED, STOP)


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class KeyReused(Invalid):
    def __init__(self, earlier: str | None) -> None:
        super().__init__("key_reused", "This Idempotency-Key was used for another action. Use a new key.")
        self.earlier = earlier  # the key's request, if only the target or preconditions differ


class TooMany(Refusal):
    status = 429


class Busy(Refusal):
    """No fault of the caller's: the same call may work later, or on another replica."""

    status = 503


class Outdated(Busy):
    def __init__(self) -> None:
        super().__init__("outdated", "This gate's configuration is not the one in force, so it did nothing. Try again.")


class NewerRecord(Busy):
    def __init__(self) -> None:
        super().__init__("newer_record", "This request was stored by a newer release of Sayso. Upgrade this gate.")


def contended() -> Busy:
    return Busy("contended", "Other calls kept getting there first, so nothing was done. Repeat the call.")


class Undeliverable(Exception):
    """The platform refused for good. The text names the cause and holds no secret."""


class TryAgain(Exception):
    """A passing failure. The text names the cause and holds no secret."""

    def __init__(self, cause: str, *, after: float | None = None, in_doubt: bool = False) -> None:
        super().__init__(cause)
        self.after = after  # seconds that a rate limit asked for
        self.in_doubt = in_doubt  # the card may have been posted all the same


def no_such_request() -> NotFound:
    return NotFound("not_found", "There is no such request.")
