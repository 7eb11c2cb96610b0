"""Which request the running code is working on, so that every log line can name it."""

from contextvars import ContextVar

_current: ContextVar[str | None] = ContextVar("request_id", default=None)


class about:
    """Lines logged in the block belong to this request, and so does a failure that is logged further up.

    A class, because every change enters one, and a generator costs several times as much.
    """

    __slots__ = ("_request_id", "_token")

    def __init__(self, request_id: str | None) -> None:
        self._request_id = request_id

    def __enter__(self) -> None:
        self._token = _current.set(self._request_id)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            vars(error).setdefault("_about_request", self._request_id)
        _current.reset(self._token)


def task_is_about(request_id: str | None) -> None:
    """As `about`, for the rest of this task."""
    _current.set(request_id)


def request_in_hand(failure: BaseException | None) -> str | None:
    return _current.get() or getattr(failure, "_about_request", None)
