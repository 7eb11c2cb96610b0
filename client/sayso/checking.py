"""What the client checks for itself about a claim, rather than take on trust."""

import json
from contextlib import suppress

from sayso.digest import canonical, digest_of
from sayso.errors import NotApproved
from sayso.records import Claim, Credentials, Json, Request

FOUND_ON_DISK = "found_on_disk"


def intended_action(request: Request) -> Json:
    """The action as this client asked for it, if it did, with the arguments that the gate holds now."""
    action = request.action
    with suppress(ValueError):  # An action with no canonical form matches no digest.
        if isinstance(action, dict) and isinstance(action.get("args"), dict):
            held = canonical(action)
            asked = json.loads(request.asked) if request.asked else action
            follows = held == request.asked or _follows_from(asked, action, request.revision)
            if follows and digest_of(held) == request.action_digest:
                return asked | {"args": action["args"]}
    raise NotApproved(f"The action that the gate approved in request {request.id} is not the one that was asked for.")


def confirmed(answer: Json, request: Request, action: Json, digest: str) -> Claim:
    """The claim in the gate's answer, if it is of this request and of the action that has this digest."""
    claimed = Request(answer.get("request"), request.asked)
    if (claimed.id, claimed.status, claimed.action_digest) != (request.id, "claimed", digest):
        raise NotApproved(f"The gate's answer does not confirm the claim of request {request.id}.")
    return Claim(claimed, action, answer.get("receipt"), Credentials(answer.get("credentials") or {}))


def confirmed_at_once(request: Request, asked: bytes) -> Claim:
    """The claim that came with the answer to a submission, if it is of exactly the action that was sent."""
    described = dict(request.data)
    answer = {name: described.pop(name, None) for name in ("receipt", "credentials")}
    return confirmed(answer | {"request": described}, request, json.loads(asked), digest_of(asked))


def with_disk_check(action: Json, request: Request) -> Json:
    """`action`, with a precondition that names any problem with the paths that a learned approval relied on.

    The precondition changes the action's digest, so a claim with it voids the approval, and the revision that follows
    shows the problem to a person. Later revisions keep it.
    """
    problem = ((request.action or {}).get("preconditions") or {}).get(FOUND_ON_DISK)
    paths, globs = request.data.get("relied_on_paths") or (), request.data.get("relied_on_globs") or ()
    if paths or globs:
        from sayso.disk import all_beneath, find_path_problem  # Slow to import, and only learned approvals need it.

        workspace, args = action.get("workspace", ""), action["args"]
        if action["tool"] == "read_file" and args.get("recursive"):  # It reads all that is beneath its path.
            globs = [*globs, all_beneath(workspace, args["path"])]
        checks = request.data.get("disk_checks")
        problem = find_path_problem(workspace, paths, dict.fromkeys(globs), checks) or problem
    return (
        action | {"preconditions": (action.get("preconditions") or {}) | {FOUND_ON_DISK: problem}}
        if problem
        else action
    )


def _follows_from(asked: Json, action: Json, revision: object) -> bool:
    # Only a later revision can hold a reviewer's edit, and that never changes the tool.
    is_revised = isinstance(revision, int) and revision > 1
    return action.get("tool") == asked["tool"] and (is_revised or canonical(action["args"]) == canonical(asked["args"]))
