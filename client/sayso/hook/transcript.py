"""What a host leaves out of its events but writes in its transcript."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from sayso.records import Json


def sandbox_of(event: Json) -> object:
    """The kind of sandbox of the latest turn."""
    match _latest_payload(event, "turn_context"):
        case {"sandbox_policy": {"type": kind}}:
            return kind
    return None


def folder_of(event: Json) -> str | None:
    """That of the latest turn, since a session can be resumed elsewhere, or else that of the session."""
    for kind in ("turn_context", "session_meta"):
        match _latest_payload(event, kind):
            case {"cwd": str(folder)}:
                return folder if os.path.isabs(folder) else None
    return None


def arguments_of(event: Json) -> Iterator[Json]:
    """All that the model passed to a command. An event without an id could be about any equal one.

    The search has no bound, or a model could hide a call's arguments behind a batch of other calls.
    """
    wanted = event.get("tool_use_id")
    for line in _newest_first(event, b'"function_call"'):
        match line:
            case {"type": "response_item", "payload": {"call_id": call_id, "arguments": str(text)}}:
                with suppress(ValueError, AttributeError):
                    if wanted in (None, call_id) and json.loads(text).get("cmd") == event["tool_input"].get("command"):
                        yield json.loads(text)
                if wanted == call_id:
                    return


def exit_status_of(event: Json) -> int | None:
    marker = b'"type":"CommandExecution","id":' + json.dumps(event.get("tool_use_id")).encode()
    for line in _newest_first(event, marker):
        match line:
            case {"type": "event_msg", "payload": {"item": {"exit_code": int(status)}}}:
                return status
    return None


def _latest_payload(event: Json, kind: str) -> object:
    lines = _newest_first(event, f'"{kind}"'.encode())
    return next((line.get("payload") for line in lines if isinstance(line, dict) and line.get("type") == kind), None)


def _newest_first(event: Json, marker: bytes) -> Iterator[object]:
    """The lines that hold the marker. A model can put one in an MCP tool's input, so check what each line is."""
    import mmap  # Only Codex's calls need it.

    name = event.get("transcript_path")
    with suppress(OSError, ValueError):
        if isinstance(name, str) and os.path.isfile(name):
            with open(name, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as lines:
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
        self._file = name if isinstance(name, str) and not event.get("agent_id") else None
        self._seen = self._size()

    def has_come(self) -> bool:
        with suppress(OSError):
            if self._file and (size := self._size()) > self._seen:
                with open(self._file, "rb") as file:
                    file.seek(self._seen)
                    added = file.read(size - self._seen)
                self._seen += added.rfind(b"\n") + 1
                return self._MARKER in added
        return False

    def _size(self) -> int:
        with suppress(OSError, ValueError):
            return os.path.getsize(self._file) if self._file else 0
        return 0
