"""What a host leaves out of its events but writes in its transcript."""

import json
import mmap
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sayso.records import Json

_RECENT_CALLS = 64


def sandbox_of(event: Json) -> object:
    """The kind of sandbox of the latest turn."""
    match _latest(event, b'"type":"turn_context"'):
        case {"type": "turn_context", "payload": {"sandbox_policy": {"type": kind}}}:
            return kind
    return None


def arguments_of(event: Json) -> list[Json]:
    """All that the model passed to a command. An event without an id could be about any recent, equal one."""
    found = []
    for line in islice(_newest_first(event, b'"type":"function_call"'), _RECENT_CALLS):
        match line:
            case {"type": "response_item", "payload": {"call_id": call_id, "arguments": str(text)}}:
                with suppress(ValueError, AttributeError):
                    passed = json.loads(text)
                    is_equal = passed.get("cmd") == event["tool_input"].get("command")
                    if is_equal and event.get("tool_use_id", call_id) == call_id:
                        found.append(passed)
    return found


def exit_status_of(event: Json) -> int | None:
    match _latest(event, b'"type":"CommandExecution","id":' + json.dumps(event.get("tool_use_id")).encode()):
        case {"type": "event_msg", "payload": {"item": {"exit_code": int(status)}}}:
            return status
    return None


def _latest(event: Json, marker: bytes) -> object:
    return next(_newest_first(event, marker), None)


def _newest_first(event: Json, marker: bytes) -> Iterator[object]:
    """The lines that hold the marker. Quotes in a command's output are escaped there, so it cannot fake one."""
    name = event.get("transcript_path")
    with suppress(OSError, ValueError):
        if isinstance(name, str) and Path(name).is_file():
            with Path(name).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as lines:
                start = len(lines)
                while (position := lines.rfind(marker, 0, start)) >= 0:
                    lines.seek(start := lines.rfind(b"\n", 0, position) + 1)
                    with suppress(ValueError):  # The line may still be being written.
                        yield json.loads(lines.readline())


class DeskRefusal:
    """Claude Code sends no event when its user refuses a prompt, or presses Esc, but it writes that down."""

    _MARKER = b'"[Request interrupted by user for tool use]"'

    def __init__(self, event: Json) -> None:
        name = event.get("transcript_path")
        self._file = Path(name) if isinstance(name, str) and not event.get("agent_id") else None
        self._seen = self._size()

    def has_come(self) -> bool:
        with suppress(OSError):
            if self._file and (size := self._size()) > self._seen:
                with self._file.open("rb") as file:
                    file.seek(self._seen)
                    added = file.read(size - self._seen)
                self._seen += added.rfind(b"\n") + 1
                return self._MARKER in added
        return False

    def _size(self) -> int:
        with suppress(OSError, ValueError):
            return self._file.stat().st_size if self._file else 0
        return 0
