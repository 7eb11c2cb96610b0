"""What a host leaves out of its events but writes in its transcript. Each answer is None where that does not say."""

import json
import mmap
from contextlib import suppress
from pathlib import Path

from sayso.records import Json


def sandbox_of(event: Json) -> object:
    """The kind of sandbox of the latest turn."""
    match _latest(event, b'"type":"turn_context"'):
        case {"type": "turn_context", "payload": {"sandbox_policy": {"type": kind}}}:
            return kind
    return None


def arguments_of(event: Json) -> Json | None:
    """All that the model passed to the call."""
    match _latest(event, b'"call_id":' + json.dumps(event.get("tool_use_id")).encode()):
        case {"type": "response_item", "payload": {"type": "function_call", "arguments": str(text)}}:
            with suppress(ValueError):
                return arguments if isinstance(arguments := json.loads(text), dict) else None
    return None


def exit_status_of(event: Json) -> int | None:
    match _latest(event, b'"type":"CommandExecution","id":' + json.dumps(event.get("tool_use_id")).encode()):
        case {"type": "event_msg", "payload": {"item": {"exit_code": int(status)}}}:
            return status
    return None


def _latest(event: Json, marker: bytes) -> object:
    """The last line that holds the marker. Quotes in a command's output are escaped there, so it cannot fake one."""
    name = event.get("transcript_path")
    with suppress(OSError, ValueError):  # The line may still be being written.
        if isinstance(name, str) and Path(name).is_file():
            with Path(name).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as lines:
                if (position := lines.rfind(marker)) >= 0:
                    lines.seek(lines.rfind(b"\n", 0, position) + 1)
                    return json.loads(lines.readline())
    return None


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
