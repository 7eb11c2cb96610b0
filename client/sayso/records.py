"""What callers send to the gate and what they get back."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeAlias, TypedDict, TypeVar

from sayso.errors import NotApproved

Json = dict[str, Any]

TAKEN = ("claimed", "succeeded", "failed")
"""The statuses of a request whose one permission to run has been used."""


V = TypeVar("V")
Live: TypeAlias = V | Callable[..., V | Awaitable[V | None] | None] | None
"""A value, or a function that works it out from the arguments of the call."""


class Changeable(TypedDict, total=False):
    """What a revision can refresh. The first two are part of the action."""

    target: Live[str]
    preconditions: Live[dict[str, str]]
    summary: Live[str]
    evidence: Live[str]
    impact: Live[str]
    attachments: Live[dict[str, str]]


class Details(Changeable, total=False):
    """What a request may say besides its tool and arguments. `workspace` and `repository` are part of the action."""

    workspace: Live[str]
    repository: Live[str]
    """The main checkout, if the workspace is one of its worktrees. They then share what is learned and granted."""
    workflow: Live[str]
    agent: Live[Json]
    """Who is asking: `host`, and optionally `project` and `branch`. The `workflow` is its run."""
    on_behalf_of: Live[str]
    risk: Live[Json]
    """`sensitivity` and `reversible` count only if graver than policy's view; `read_only` needs `trust_annotations`."""
    expires_in: float | None
    rejoin: bool
    """Take up an equal request of this workflow that is still open, for callers whose repeats have no common key."""
    subagent: str
    """Rejoin only the requests of this part of the workflow."""
    prompt_may_follow: bool
    lease: float | None
    """Let a person's yes also answer one prompt that a coding agent raises for this call."""
    waiter: str
    """Names this caller among those that share the request. By default each call is a waiter of its own."""
    callback: Live[str]
    metadata: Live[Json]


class QuestionDetails(TypedDict, total=False):
    """Those of the `Details` that a question takes."""

    workflow: str | None
    agent: Json
    expires_in: float | None
    lease: float | None
    waiter: str


class Request:
    """A request as the gate described it at one moment. `data` is the whole of that description.

    `asked` is the canonical form of the action that this client submitted, if it did. It travels from `submit`
    through `wait` to `claim`, which holds the gate to it.
    """

    def __init__(self, data: Any, asked: bytes | None = None) -> None:
        if not isinstance(data, dict) or not isinstance(data.get("id"), str):
            raise NotApproved("The gate's answer is not a request.")
        status = data.get("status")
        self.data: Json = data
        self.asked = asked
        self.id: str = data["id"]
        self.status: str = status if isinstance(status, str) else "unknown"
        self.reason: str | None = data.get("reason")
        self.comment: str | None = data.get("comment")
        self.decided_by: list[str] = data.get("decided_by") or []
        self.revision: int = data.get("revision", 1)
        self.action: Json | None = data.get("action")
        self.action_digest: str | None = data.get("action_digest")
        self.digest: str = data.get("digest", "")
        self.expires_at: str = data.get("expires_at", "")

    def __repr__(self) -> str:
        return f"<Request {self.id} {self.status}>"


class Credentials(dict[str, str]):
    """Released secrets by name. Printing or logging it shows only the names."""

    def __repr__(self) -> str:
        return f"<Credentials {', '.join(self) or '(none)'}>"


class Claim(NamedTuple):
    """The one permission to run `action`, which the client has checked against its digest."""

    request: Request
    action: Json
    receipt: str | None
    credentials: dict[str, str]

    @property
    def args(self) -> Json:
        """The arguments to run with. A reviewer may have edited them."""
        return dict(self.action["args"])

    def __repr__(self) -> str:
        return f"<Claim of {self.request.id}>"  # Keeps arguments and credentials out of logs.


class Result(NamedTuple):
    """What the service answered to a call that the gate made."""

    status: int
    body: str
    cut: bool
    """Whether `body` is only the start of the answer."""
    receipt: str | None
    args: Json | None
    """The arguments that the call was made with, after any edit. None in a repeat of a revised call."""
    request: Request

    @staticmethod
    def of(answer: Json, executed: Request) -> "Result":
        request, result = Request(answer.get("request")), answer.get("result", {})
        match result:
            case {"status": int(status), "body": str(body)} if request.id == executed.id:
                # The gate erases the action once it is over. One that was never revised is the one that was asked for.
                asked: Json = json.loads(executed.asked) if executed.asked and request.revision == 1 else {}
                action: Json = request.action or executed.action or asked
                return Result(
                    status, body, result.get("cut") is True, answer.get("receipt"), action.get("args"), request
                )
        raise NotApproved("The gate's answer holds no result of this call.")

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Any:
        """The body, parsed. Raises `ValueError` if it is not JSON, or was cut."""
        if self.cut:
            raise ValueError("The answer was too long and was cut, so it cannot be read as JSON.")
        return json.loads(self.body.removeprefix("\ufeff"))

    def __repr__(self) -> str:
        return f"<Result {self.status} of {self.request.id}>"


class Answer(NamedTuple):
    """What a person chose, and what they wrote. As a string, it has each on a line of its own."""

    choices: list[str]
    text: str | None
    request: Request

    @staticmethod
    def of(question: Request) -> "Answer":
        if question.data.get("masked"):
            raise NotApproved(f"Question {question.id} was answered, but only a masked copy of the answer is left.")
        match question.data.get("answer"):
            case {"choices": list(choices), "text": str() | None as text} if choices or text:
                return Answer(choices, text or None, question)
        raise NotApproved(f"Question {question.id} was answered, but the gate does not give the answer.")

    @property
    def parts(self) -> list[str]:
        """The choices, and then the text if there is any."""
        return [*self.choices, self.text] if self.text else self.choices

    def __str__(self) -> str:
        return "\n".join(self.parts)


class Page(NamedTuple):
    items: list[Request]
    next: str | None
    """Pass it as `after` to get the following page. None on the last one."""
