"""Says who is asking, and tells the gate when that agent has finished its turn."""

import json
import os
from contextlib import suppress
from time import monotonic

from sayso.hook import transport
from sayso.link import Link
from sayso.records import Json

_LONGEST_NAME = 100
_LONGEST_MESSAGE = 4096
_LONGEST_GIT_FILE = 4096
_TIME_TO_REPORT = 1.5
_BRANCH = "ref: refs/heads/"
_MESSAGE_FIELDS = ("last_assistant_message", "prompt_response")  # the second is Gemini CLI's


def describe(host: str, workspace: str, repository: str | None = None) -> Json:
    """A request's `agent`. A worktree goes by the name of its `repository`."""
    project = os.path.basename(os.path.normpath(repository or workspace))
    names = {"host": host, "project": project, "branch": _branch(workspace)}
    return {field: _clipped(name, _LONGEST_NAME) for field, name in names.items() if name}


def report_stop(agent: Json, event: Json) -> None:
    """Never raises, and gives a gate that is away little time: the end of a turn must not hold up the host."""
    with suppress(Exception):
        message = next((text for name in _MESSAGE_FIELDS if isinstance(text := event.get(name), str)), "")
        body = {"agent": agent, "workflow": event["session_id"], "message": _clipped(message, _LONGEST_MESSAGE)}
        exchange = Link(None, None, _TIME_TO_REPORT).exchange(
            "POST",
            "/v1/agents/finished",
            json.dumps(body).encode(),
            deadline=monotonic() + _TIME_TO_REPORT,
            retry_for=0,
        )
        transport.run(exchange)


def _branch(workspace: str) -> str | None:
    """Read from Git's files, since starting Git would slow every call."""
    git = os.path.join(workspace, ".git")
    if link := _first_line(git).removeprefix("gitdir: "):  # in a worktree or a submodule
        git = os.path.join(workspace, link)
    head = _first_line(os.path.join(git, "HEAD"))
    return head.removeprefix(_BRANCH) if head.startswith(_BRANCH) else None


def _first_line(path: str) -> str:
    with suppress(OSError, ValueError):
        if os.path.isfile(path):  # Opening a named pipe would never return.
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.readline(_LONGEST_GIT_FILE).strip()
    return ""


def _clipped(text: str, limit: int) -> str:
    return text[:limit].encode(errors="replace").decode()
