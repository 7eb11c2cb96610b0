"""After a call or a turn: reports how the call went, and closes the cards that were answered in the terminal.

Most calls leave nothing to report, so what it takes to reach the gate is imported where it is used.
"""

from contextlib import suppress
from time import monotonic, sleep

from sayso.errors import NotApproved
from sayso.hook.events import call_in, notes_about
from sayso.hook.notes import Note, Notes
from sayso.hook.transcript import exit_status_of
from sayso.records import Json

_PATIENCE = 1.0
_TIME_FOR_TRANSCRIPT = 0.3


def after_call(host: str, event: Json) -> str | None:
    """Return what the model has yet to hear of the review."""
    call = call_in(host, "after", event)
    notes = notes_about(host, call, event)
    ours = _of_one_call(notes.read(), event.get("tool_use_id"))
    ok = bool(ours) and (_command_succeeded(event) if (host, call.tool) == ("codex", "execute") else _succeeded(event))
    for note in ours:
        _close(notes, note, ok)
    return next((note.message for note in ours if note.message), None)


def after_turn(host: str, event: Json) -> None:
    from sayso.hook.agent import describe, report_stop
    from sayso.hook.workspace import workspace_of

    close_waiting(Notes(event))  # A command may outlast the turn, so the other notes stay.
    folder, repository = workspace_of(host, event, {})
    report_stop(describe(host, folder or event["cwd"], repository), event)


def close_waiting(notes: Notes) -> None:
    for note in notes.read():
        if note.waiter:
            _close(notes, note, None)


def _of_one_call(notes: list[Note], call_id: object) -> list[Note]:
    """A prompt has no call id, and a call has one prompt. So the oldest that got a yes is taken to be this call's.

    Only if there is none was the prompt answered in the terminal. Otherwise, those that still wait are other calls'.
    """
    prompts = [note for note in notes if note.call_id is None]
    approved = [note for note in prompts if not note.waiter]
    return [*(approved[-1:] or prompts), *(note for note in notes if call_id and note.call_id == call_id)]


def _close(notes: Notes, note: Note, ok: bool | None) -> None:
    """With `ok` unknown, the card goes on saying that no outcome has been reported."""
    from sayso.hook import transport
    from sayso.link import Link
    from sayso.routes import Routes

    notes.remove(note)
    api = Routes(Link(None, None, _PATIENCE), is_brief=True)
    with suppress(NotApproved):
        if note.waiter:
            transport.run(api.withdraw(note.request, waiter=note.waiter))
        elif ok is not None:
            transport.run(api.report(note.request, ok))


def _succeeded(event: Json) -> bool | None:
    if event["hook_event_name"] == "PostToolUseFailure":
        return False
    match response := event.get("tool_response"):
        case {"exit_code": int(status)} | {"exitCode": int(status)} | {"data": {"exitCode": int(status)}}:
            return status == 0
        case {"backgroundTaskId": str()}:
            return None
        case {"llmContent": str(text)} if "\nExit Code: " in text:  # Gemini CLI adds this line to a failure.
            return text.rpartition("\nExit Code: ")[2].split()[:1] == ["0"]
        case dict():
            return not any(response.get(name) for name in ("error", "isError", "is_error", "interrupted"))
    return True


def _command_succeeded(event: Json) -> bool | None:
    """Codex's event holds only the output. The exit status reaches its transcript at about the same time."""
    if isinstance(event.get("tool_response"), dict):
        return _succeeded(event)
    give_up_at = monotonic() + (_TIME_FOR_TRANSCRIPT if event.get("transcript_path") else 0)
    while (status := exit_status_of(event)) is None and monotonic() < give_up_at:
        sleep(0.02)
    return None if status is None else status == 0
