"""The gate's log, on standard error: JSON lines for a collector, or text on a terminal.

An exception's text and a library's message can quote a token or an argument, so neither is ever written.
"""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

from sayso_gate.engine.log_context import request_in_hand
from sayso_gate.model.request import REQUEST_ID

_OWN_PACKAGES = ("sayso_bot", "sayso_gate", "sayso_storage")
_LENT_TO_A_LIBRARY = ".library"  # how the name of such a logger ends


def start() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Text() if sys.stderr.isatty() else _JsonLines())
    handler.addFilter(_is_worth_a_line)
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.captureWarnings(True)
    set_level("warning")


def set_level(level: str) -> None:
    """For Sayso's own lines. Libraries stay as they are."""
    for package in _OWN_PACKAGES:
        logging.getLogger(package).setLevel(level.upper())


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record))


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        stack = fields.pop("stack", None)
        line = [fields.pop("time"), f"{fields.pop('level').upper():7}", f"{fields.pop('logger')}:"]
        line += [fields.pop("message"), *(f"{name}={value}" for name, value in fields.items())]
        return " ".join(line) + (f"\n{stack}" if stack else "")


def _fields(record: logging.LogRecord) -> dict[str, str]:
    fields = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": record.getMessage() if _is_own(record) else f"error at {record.filename}:{record.lineno}",
    }
    failure = _failure(record)
    request_id = request_in_hand(failure)
    if request_id and REQUEST_ID.fullmatch(request_id):  # it may come from a URL, where anything can stand
        fields["request_id"] = request_id
    fields |= getattr(record, "facts", {})
    if failure:
        fields["error"] = type(failure).__name__
        fields["stack"] = "".join(traceback.format_tb(failure.__traceback__)).rstrip()
    return fields


def _is_worth_a_line(record: logging.LogRecord) -> bool:
    """Of a library, only its errors; and a caller's malformed HTTP is no error of the gate's."""
    return _is_own(record) or (record.levelno >= logging.ERROR and not _is_malformed_http(record))


def _is_malformed_http(record: logging.LogRecord) -> bool:
    from aiohttp.http import HttpProcessingError  # not at the top: a gate loads aiohttp while Postgres starts

    return isinstance(_failure(record), HttpProcessingError)


def _is_own(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] in _OWN_PACKAGES and not record.name.endswith(_LENT_TO_A_LIBRARY)


def _failure(record: logging.LogRecord) -> BaseException | None:
    return record.exc_info[1] if record.exc_info else None
