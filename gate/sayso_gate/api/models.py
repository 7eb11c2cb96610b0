"""The bodies and queries of the API."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from sayso_gate.model.action import Action
from sayso_gate.model.call import CallResult
from sayso_gate.model.request import Agent, Risk, Status, Texts, Verb
from sayso_gate.model.view import RequestView, ShortRequest

LONGEST_WAIT_SECONDS = 60

Name = Annotated[str, Meta(min_length=1, max_length=256)]
LeaseSeconds = Annotated[float, Meta(ge=1, le=3600)]
Label = Annotated[str, Meta(max_length=256)]
Remark = Annotated[str, Meta(max_length=4096)]
Receipt = Annotated[str, Meta(description="A compact JWS. Its keys are at /.well-known/jwks.json.")]
Credentials = Annotated[dict[str, str], Meta(description="The values of the request's `release`, by name.")]


class Body(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Proposal(Body, frozen=True):
    """An action with what reviewers are shown beside it."""

    action: Action
    summary: str | None = None
    evidence: str | None = None
    impact: str | None = None
    attachments: Annotated[dict[Name, str], Meta(max_length=16)] | None = None

    @property
    def texts(self) -> Texts:
        return Texts(summary=self.summary, evidence=self.evidence, impact=self.impact)


class NewRevision(Proposal, frozen=True, kw_only=True):
    revision: int  # the one replaced


class Callback(Body, frozen=True):
    """Where to POST when the wait ends. It must be under one of the requester's `callback_urls`."""

    url: Annotated[str, Meta(max_length=4096)]


class AgentBody(Body, frozen=True):
    """Who is asking. Its run is the `workflow`."""

    host: Name
    project: Label | None = None
    branch: Label | None = None

    @property
    def record(self) -> Agent:
        return Agent(host=self.host, project=self.project, branch=self.branch)


class NewRequest(Proposal, frozen=True):
    workflow: Label | None = None
    agent: AgentBody | None = None
    on_behalf_of: Label | None = None
    risk: Risk | None = None
    rejoin: bool = False  # answer with an equal request of this workflow, if one is still open
    subagent: Label | None = None  # rejoin only the requests of this part of the workflow
    prompt_may_follow: bool = False  # a person's yes may also answer one prompt of the coding agent's own
    lease: LeaseSeconds | None = None  # the waiter's first, since it may be killed before it can ask for one
    expires_in: Annotated[float, Meta(gt=0)] | None = None
    callback: Callback | None = None
    metadata: Any = None
    claim_key: Name | None = None  # claim it at once, if policy or learning approves it


class NewClaim(Body, frozen=True):
    revision: int
    action_digest: Name
    claim_key: Name


class NewDecision(Body, frozen=True):
    verb: Verb
    digest: Name
    comment: Remark | None = None
    args: dict[str, Any] | None = None


class Outcome(Body, frozen=True):
    ok: bool
    note: Remark | None = None


class WaitQuery(Struct, frozen=True):
    wait: Annotated[float, Meta(ge=0)] = 0


class ListQuery(Struct, frozen=True):
    status: Status | None = None
    outcome: Literal["unknown"] | None = None
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    after: Annotated[str, Meta(pattern="^[0-9a-f]{20}$")] | None = None


class Page(Struct):
    items: list[RequestView]
    next: str | None


class Claimed(Struct):
    """Permission to run the action, once."""

    request: RequestView
    receipt: Receipt
    credentials: Credentials


class Called(Struct):
    """The gate has made the call, and the service has answered."""

    request: RequestView
    receipt: Receipt
    result: CallResult


class Submitted(RequestView, frozen=True, kw_only=True):
    """A request. With a `receipt`, the `claim_key` has won it: that is permission to run the action, once."""

    receipt: Receipt | UnsetType = UNSET
    credentials: Credentials | UnsetType = UNSET


class ShortSubmitted(ShortRequest, frozen=True):
    receipt: Receipt | UnsetType = UNSET
    credentials: Credentials | UnsetType = UNSET


class ShortClaimed(Struct):
    request: ShortRequest
    receipt: Receipt
    credentials: Credentials


class ShortCalled(Struct):
    request: ShortRequest
    receipt: Receipt
    result: CallResult


class ShortBatch(Struct, frozen=True):
    id: str
    digest: str
    items: list[ShortRequest]


class Health(Struct):
    status: str


class Problem(Struct, omit_defaults=True):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    earlier: str | None = None  # with key_reused: the key's request, if only the target or preconditions differ
