"""Puts one hook event to the gate, and words the result for its host."""

from contextlib import suppress
from pathlib import Path
from time import monotonic

from sayso.api import Api
from sayso.blocking import BlockingTransport
from sayso.digest import action_digest
from sayso.errors import InvalidRequest, NotApproved
from sayso.hook.changes import diff_attachment, overwrite_attachment
from sayso.hook.dialects import Dialect, Output
from sayso.hook.guarded import protected
from sayso.hook.overwrite import Overwrite
from sayso.hook.tools import HostCall
from sayso.hook.workspace import workspace_of
from sayso.link import Link
from sayso.records import Details, Json
from sayso.ruling import rule_on
from sayso.submission import random_key

_LONGEST_SUMMARY = 200
_LEAST_PATIENCE = 1.0


def answer(host: str, dialect: Dialect, event: Json, wait_until: float) -> Output:
    cwd, run = _text(event, "cwd"), _text(event, "session_id")
    if not Path(cwd).is_absolute():
        raise ValueError("cwd is not an absolute path")
    if not isinstance(event.get("tool_input"), dict):
        raise ValueError("tool_input is missing, or is not an object")
    call = HostCall(host, _text(event, "tool_name"), event["tool_input"], cwd)
    if refusal := _off_limits(call, cwd):
        return dialect.deny(f"This call was not run: {refusal}. Tell the user.")

    workspace, repository = workspace_of(host, event, call.args)
    call_id = event.get("tool_use_id")
    timeout = max(wait_until - monotonic(), 0)
    api, transport = Api(Link(None, None, max(timeout, _LEAST_PATIENCE))), BlockingTransport()
    key = action_digest({"run": run, "call": call_id, "tool": call.tool, "args": call.args}) if call_id else None
    details = Details(
        rejoin=True,
        waiter=random_key(),
        workflow=run,
        workspace=workspace,
        repository=repository,
        summary=(call.description or "").strip()[:_LONGEST_SUMMARY] or None,
        attachments=lambda **args: _diff(call.tool, args, workspace),
    )
    if call.tool == "write_file" and isinstance(path := call.args.get("path"), str):
        overwrite = Overwrite(path, call.args.get("content"))
        details["preconditions"] = overwrite.preconditions
        if overwrite.changes_nothing():  # This may repeat a call that was asked before the file came to be so.
            with suppress(NotApproved, InvalidRequest):
                earlier = transport.run(api.submit(call.tool, call.args, key=key, **details))
                overwrite.asked_with = (earlier.action or {}).get("preconditions")
    ruling = transport.run(rule_on(api, call.tool, call.args, key=key, timeout=timeout, **details))
    if ruling.claim is None:
        return dialect.deny(ruling.message or "This call was not run.")
    if action_digest(ruling.claim.args) == action_digest(call.args):
        return dialect.allow(None, ruling.message)

    edited = call.edited(ruling.claim.args)
    if edited and not _off_limits(edited[0], cwd):
        return dialect.allow(edited[1], ruling.message)
    with suppress(NotApproved):
        transport.run(api.report(ruling.claim.request, False, "The hook could not apply the edit, so nothing ran."))
    comment = ruling.claim.request.comment
    return dialect.deny(
        f"This call was not run. A reviewer edited it in a way that cannot be applied to it: {ruling.claim.args}. "
        "Make a new call to that effect." + (f" The reviewer says: {comment}" if comment else "")
    )


def _text(event: Json, name: str) -> str:
    value = event.get(name)
    if not isinstance(value, str) or not value:
        raise ValueError(f"{name} is missing, or is not text")
    return value


def _diff(tool: str, args: Json, workspace: str | None) -> dict[str, str] | None:
    if tool == "write_file":
        return overwrite_attachment(args, workspace) if workspace else None
    return diff_attachment(args) if tool == "edit_file" else None


def _off_limits(call: HostCall, cwd: str) -> str | None:
    touches = [(call.tool, call.args), *(("edit_file", {"path": path}) for path in call.patched_paths)]
    return next(filter(None, (protected(tool, args, cwd) for tool, args in touches)), None)
