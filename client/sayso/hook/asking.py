"""Puts one call to the gate, and words the result for its host.

Every tool call pays for the imports at the top, so what only some calls need is imported where it is used.
"""

from contextlib import suppress
from time import monotonic

from sayso.claiming import Claiming
from sayso.digest import action_digest
from sayso.errors import InvalidRequest, NotApproved, Refused
from sayso.hook import transport
from sayso.hook.agent import describe
from sayso.hook.dialects import Dialect, Output
from sayso.hook.events import call_in, host_prompts, notes_about, text_in
from sayso.hook.guarded import protected
from sayso.hook.lease import Lease
from sayso.hook.notes import Note
from sayso.hook.tools import HostCall
from sayso.hook.workspace import workspace_of
from sayso.link import Link
from sayso.records import TAKEN, Claim, Details, Json, Request
from sayso.routes import path_of
from sayso.ruling import Ruling, rule_on
from sayso.submission import prepare, random_key

_LONGEST_SUMMARY = 200
_LEAST_PATIENCE = 1.0
_LONGEST_PATIENCE = 540.0  # for a gate that goes away while nobody is being asked


class Asking:
    def __init__(self, host: str, dialect: Dialect, event: Json, wait_until: float) -> None:
        self._host, self._dialect, self._event, self._wait_until = host, dialect, event, wait_until
        self._run = text_in(event, "session_id")
        self._call = call_in(host, dialect.moment, event)
        self._workspace, self._repository = workspace_of(host, event, self._call.args)
        self._agent = describe(host, self._workspace or event["cwd"], self._repository)
        self._notes = notes_about(host, self._call, event)

    def answer(self, *, every_call: bool) -> Output:
        if self._call.is_bookkeeping:
            return self._dialect.leave_to_host()
        if refusal := self._off_limits(self._call):
            return self._dialect.deny(f"This call was not run: {refusal}. Tell the user.")
        try:
            if self._dialect.moment == "prompt":
                return self._answer_prompt()
            is_left_to_host = self._call.is_delegation or (not every_call and host_prompts(self._host, self._event))
            is_unasked = is_left_to_host and self._is_clear()
            self._forget_earlier_calls(is_unasked)
            return self._dialect.leave_to_host() if is_unasked else self._answer_with(self._ruling())
        except (NotApproved, InvalidRequest) as error:
            return self._answer_with(Ruling.refusing(error))

    def _is_clear(self) -> bool:
        """Whether no deny or ask rule holds for the call."""
        found = self._post("/v1/screenings", agent=self._agent)
        paths, globs = found.get("relied_on_paths", ()), found.get("relied_on_globs", ())
        if paths or globs:
            from sayso.disk import find_path_problem

            if find_path_problem(self._workspace or "", paths, globs, found.get("disk_checks")):
                return False
        return found.get("clear") is True

    def _answer_prompt(self) -> Output:
        """With the yes that a person gave before the host raised its prompt, or else by asking."""
        earlier = next((note for note in self._notes.read() if not note.waiter and note.call_id), None)
        if earlier:
            with suppress(Refused):
                path = f"{path_of(earlier.request)}/prompt"
                answered = Request(self._post(path, claim_key=random_key()))
                if (answered.id, answered.status) == (earlier.request, "claimed"):
                    return self._dialect.allow(None, None)
        ruling = self._ruling()
        if earlier and ruling.claim is None and ruling.status != "withdrawn":
            self._notes.remove(earlier)
            self._report_not_run(earlier.request, "Its host then asked for more, which was not given.")
        return self._answer_with(ruling)

    def _forget_earlier_calls(self, is_unasked: bool) -> None:
        """An earlier, equal call must not be given this one's outcome, nor may its yes answer this one's prompt."""
        for note in self._notes.read():
            if not note.waiter and (is_unasked or not note.call_id):
                self._notes.remove(note)

    def _ruling(self) -> Ruling:
        call, call_id, waiter = self._call, self._event.get("tool_use_id"), random_key()
        key = (
            action_digest({"run": self._run, "call": str(call_id), "tool": call.tool, "args": call.args})
            if call_id
            else None
        )
        details, lease = self._details(key, waiter), Lease(waiter, self._wait_until)
        details["lease"] = lease.first_seconds
        waited_for: set[str] = set()

        def on_pending(request: Request) -> None:
            waited_for.add(request.id)
            lease.hold(request.id)
            if self._dialect.moment == "prompt":  # The person may answer in the terminal, and the hook is not told.
                self._notes.write(Note(request.id, waiter=waiter))

        while True:
            timeout = max(self._wait_until - monotonic(), 0)
            steps = rule_on(
                self._api(), call.tool, call.args, key=key, timeout=timeout, on_pending=on_pending, **details
            )
            ruling = transport.run(steps)
            if not ruling.request or ruling.request.id not in waited_for:
                return ruling
            waited_for.clear()
            self._notes.remove(Note(ruling.request.id, waiter=waiter))
            # An equal call has used the yes, or the gate lost touch with this hook. So this call has no answer.
            if ruling.claim or not (ruling.status in TAKEN or ruling.request.reason == "abandoned"):
                return ruling
            key = None

    def _details(self, key: str | None, waiter: str) -> Details:
        call = self._call
        details = Details(
            rejoin=True,
            waiter=waiter,
            workflow=self._run,
            agent=self._agent,
            workspace=self._workspace,
            repository=self._repository,
            summary=(call.description or "").strip()[:_LONGEST_SUMMARY] or None,
        )
        if call.tool in ("write_file", "edit_file"):
            details["attachments"] = lambda **args: _diff(call.tool, args, self._workspace)
        if subagent := self._event.get("agent_id"):
            details["subagent"] = str(subagent)
        if self._dialect.moment == "before":
            details["prompt_may_follow"] = True
        if call.tool == "write_file" and isinstance(path := call.args.get("path"), str):
            from sayso.hook.overwrite import Overwrite

            overwrite = Overwrite(path, call.args.get("content"))
            details["preconditions"] = overwrite.preconditions
            if overwrite.changes_nothing():  # This may repeat a call that was asked before the file came to be so.
                with suppress(NotApproved, InvalidRequest):
                    earlier = transport.run(self._api().submit(call.tool, call.args, key=key, **details))
                    overwrite.asked_with = (earlier.action or {}).get("preconditions")
        return details

    def _answer_with(self, ruling: Ruling) -> Output:
        if ruling.claim is None:
            return self._dialect.deny(ruling.message or "This call was not run.")
        call, host_input = self._call, None
        if action_digest(ruling.claim.args) != action_digest(call.args):
            edited = call.edited(ruling.claim.args) if self._dialect.takes_edits else None
            if not edited or self._off_limits(edited[0]):
                return self._refuse_edit(ruling.claim)
            call, host_input = edited
        unheard = None if self._dialect.reaches_the_model else ruling.message
        call_id = self._event.get("tool_use_id")
        notes_about(self._host, call, self._event).write(Note(ruling.claim.request.id, call_id, message=unheard))
        return self._dialect.allow(host_input, ruling.message)

    def _refuse_edit(self, claim: Claim) -> Output:
        self._report_not_run(claim.request.id, "The hook could not apply the edit, so nothing ran.")
        comment = claim.request.comment
        return self._dialect.deny(
            f"This call was not run. A reviewer edited it in a way that cannot be applied to it: {claim.args}. "
            "Make a new call to that effect." + (f" The reviewer says: {comment}" if comment else "")
        )

    def _report_not_run(self, request: str, why: str) -> None:
        with suppress(NotApproved):
            transport.run(self._api().report(request, False, why))

    def _off_limits(self, call: HostCall) -> str | None:
        touches = [(call.tool, call.args), *(("edit_file", {"path": path}) for path in call.patched_paths)]
        return next(filter(None, (protected(tool, args, self._event["cwd"]) for tool, args in touches)), None)

    def _post(self, path: str, **fields: object) -> Json:
        """Send the call's action with these fields."""
        places = {"workspace": self._workspace, "repository": self._repository}
        body = prepare(self._call.tool, self._call.args, None, {"workflow": self._run} | places | fields).body
        return transport.run(self._link().exchange("POST", path, body))

    def _api(self) -> Claiming:
        return Claiming(self._link(), is_brief=True)

    def _link(self) -> Link:
        return Link(None, None, min(max(self._wait_until - monotonic(), _LEAST_PATIENCE), _LONGEST_PATIENCE))


def _diff(tool: str, args: Json, workspace: str | None) -> dict[str, str] | None:
    from sayso.hook.changes import diff_attachment, overwrite_attachment

    if tool == "edit_file":
        return diff_attachment(args)
    return overwrite_attachment(args, workspace) if workspace else None
