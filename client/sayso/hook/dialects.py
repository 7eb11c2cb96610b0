"""How each host wants to hear yes and no."""

from typing import Any, Literal

Output = dict[str, Any]
"""What the hook prints. An empty one prints nothing."""

Moment = Literal["before", "prompt", "after", "stop"]
"""Before any call; where the host would ask its user; after a call; at the end of a turn."""


class Dialect:
    moment: Moment = "before"
    takes_edits = True
    reaches_the_model = False  # with the note of an `allow`

    def allow(self, edited_input: Output | None, note: str | None) -> Output:
        raise NotImplementedError

    def deny(self, reason: str) -> Output:
        raise NotImplementedError

    def leave_to_host(self) -> Output:
        return {}


class _PreToolUse(Dialect):
    reaches_the_model = True

    def allow(self, edited_input: Output | None, note: str | None) -> Output:
        return _specific("PreToolUse", permissionDecision="allow", updatedInput=edited_input, additionalContext=note)

    def deny(self, reason: str) -> Output:
        return _specific("PreToolUse", permissionDecision="deny", permissionDecisionReason=reason)


class _CodexPreToolUse(_PreToolUse):
    def allow(self, edited_input: Output | None, note: str | None) -> Output:
        if edited_input is not None:
            return super().allow(edited_input, note)
        return _specific("PreToolUse", additionalContext=note) if note else {}  # A bare `allow` is an error there.


class _PermissionRequest(Dialect):
    moment = "prompt"

    def allow(self, edited_input: Output | None, note: str | None) -> Output:
        decision = _given(behavior="allow", updatedInput=edited_input)
        return _specific("PermissionRequest", decision=decision) | _given(systemMessage=note)

    def deny(self, reason: str) -> Output:
        return _specific("PermissionRequest", decision={"behavior": "deny", "message": reason})


class _CodexPermissionRequest(_PermissionRequest):
    takes_edits = False


class _BeforeTool(Dialect):
    def allow(self, edited_input: Output | None, note: str | None) -> Output:
        edit = {} if edited_input is None else _specific("BeforeTool", tool_input=edited_input)
        return _given(decision="allow", systemMessage=note) | edit

    def deny(self, reason: str) -> Output:
        return {"decision": "deny", "reason": reason}


class _OpencodeBeforeTool(_BeforeTool):
    def leave_to_host(self) -> Output:
        return self.allow(None, None)  # The plugin takes silence for a broken hook. opencode's own prompts remain.


class _Afterwards(Dialect):
    """Nothing is left to stop, and a denial would hide a result from the model or keep it from ending its turn."""

    def __init__(self, moment: Moment, event: str) -> None:
        self.moment, self._event = moment, event

    def allow(self, edited_input: Output | None, note: str | None) -> Output:
        return _specific(self._event, additionalContext=note) if note else {}

    def deny(self, reason: str) -> Output:
        return {}


def _afterwards(*calls: str, turn: str) -> dict[str, Dialect]:
    return {event: _Afterwards("after", event) for event in calls} | {turn: _Afterwards("stop", turn)}


class AboutQuestions(Dialect):
    """A question does nothing that must be stopped. Whatever goes wrong, the host still asks its user."""

    def __init__(self, dialect: Dialect) -> None:
        self.moment, self._dialect = dialect.moment, dialect

    def allow(self, edited_input: Output | None, note: str | None) -> Output:
        return self._dialect.allow(edited_input, note)

    def deny(self, reason: str) -> Output:
        return self.leave_to_host()


class Host:
    def __init__(self, default_wait: float, question: Output | None = None, /, **dialects: Dialect) -> None:
        self._question = question  # the fields that mark an event as a question which a hook can answer
        self.default_wait = default_wait  # Under the host's own default timeout, at which it would run the tool.
        self.dialects = dialects  # by `hook_event_name`

    def is_question(self, event: Output) -> bool:
        return self._question is not None and self._question.items() <= event.items()


HOSTS = {
    "claude-code": Host(
        540,
        {"tool_name": "AskUserQuestion"},
        PreToolUse=_PreToolUse(),
        PermissionRequest=_PermissionRequest(),
        **_afterwards("PostToolUse", "PostToolUseFailure", turn="Stop"),
    ),
    "codex": Host(
        540,
        PreToolUse=_CodexPreToolUse(),
        PermissionRequest=_CodexPermissionRequest(),
        **_afterwards("PostToolUse", turn="Stop"),
    ),
    "gemini": Host(50, BeforeTool=_BeforeTool(), **_afterwards("AfterTool", turn="AfterAgent")),
    # Our own plugin sends these, and has Gemini CLI's forms.
    "opencode": Host(
        540,
        {"tool_name": "question", "is_shown": True},
        BeforeTool=_OpencodeBeforeTool(),
        **_afterwards("AfterTool", turn="AfterAgent"),
    ),
}


def _specific(event: str, **fields: object) -> Output:
    return {"hookSpecificOutput": _given(hookEventName=event, **fields)}


def _given(**fields: object) -> Output:
    return {name: value for name, value in fields.items() if value is not None}
