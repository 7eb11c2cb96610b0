"""The whole configuration, and the questions that the gate asks of it."""

import hashlib
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import pydantic_core
from pydantic import AfterValidator, Field, InstanceOf, SecretStr

from sayso_gate.model.errors import Unauthenticated
from sayso_gate.model.keys import new_bearer_key
from sayso_gate.model.request import Request
from sayso_gate.model.upstream import Listing, Listings
from sayso_gate.model.wall_clock import WallClock
from sayso_gate.rules.config.callers import LOCAL_REQUESTER, Auditor, Caller, Requester, Reviewer, stored_hash
from sayso_gate.rules.config.calls import McpServer
from sayso_gate.rules.config.channels import ChannelSettings
from sayso_gate.rules.config.emails import address_in, mailbox_of
from sayso_gate.rules.config.policy import (
    BUILT_IN_TOOLS,
    UNDECLARED,
    Credential,
    Learning,
    Limit,
    Rule,
    Tool,
    with_built_ins,
)
from sayso_gate.rules.config.routes import DEFAULT_ROUTE, Group, Roster, Route, Stage
from sayso_gate.rules.config.server import as_origin, check_listen, check_log_level
from sayso_gate.rules.config.sign_on import SignOn
from sayso_gate.rules.config.telemetry import Telemetry
from sayso_gate.rules.config.values import (
    Duration,
    MasterKey,
    Secret,
    Section,
    ZoneName,
    hash_key,
    secrets_in,
)

_NOBODY = frozenset[str]()


class Config(Section):
    listen: Annotated[str, AfterValidator(check_listen)] = "127.0.0.1:8470"
    public_url: Annotated[str, AfterValidator(as_origin)] | None = None
    database: Secret | None = None
    secret_keys: tuple[MasterKey, ...] = ()
    retention: Duration | None = None
    timezone: ZoneName | None = None
    log_level: Annotated[str, AfterValidator(check_log_level)] = "warning"
    channels: dict[str, ChannelSettings] = {}  # written as `[slack]` and `[telegram]`
    requesters: dict[str, Requester] = {}
    reviewers: dict[str, Reviewer] = {}
    auditors: dict[str, Auditor] = {}
    sign_on: SignOn | None = None
    groups: dict[str, Group] = {}
    routes: dict[str, Route] = {}
    tools: dict[str, Tool] = {}
    rules: tuple[Rule, ...] = ()
    limits: tuple[Limit, ...] = ()
    credentials: dict[str, Credential] = {}
    mcp: dict[str, McpServer] = {}
    telemetry: Telemetry | None = None
    learning: Learning = Field(default_factory=Learning)
    roster: InstanceOf[Roster] = Roster()  # never written in the file
    listings: InstanceOf[Listings] = Listings()  # nor are these

    def with_listings(self, listings: Listings) -> "Config":
        return self._with(listings=listings)

    def with_roster(self, roster: Roster) -> "Config":
        return self._with(roster=roster)

    def with_implied_requester(self, name: str = LOCAL_REQUESTER, key: str | None = None) -> "Config":
        """Itself, if it names any requester. Without a `key`, nobody can sign in as the implied one."""
        if self.requesters:
            return self
        return self._with(requesters={name: Requester.model_construct(key=SecretStr(key or new_bearer_key()))})

    def _with(self, **changes: object) -> "Config":
        # `model_copy` would carry the cached properties along.
        fields: dict[str, Any] = {name: getattr(self, name) for name in Config.model_fields} | changes
        return Config.model_construct(self.model_fields_set, **fields)

    @property
    def bind(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @property
    def allows_links(self) -> bool:
        """Whether a one-time link can sign a reviewer in to the inbox."""
        return not (self.sign_on and self.sign_on.required)

    @cached_property
    def all_routes(self) -> dict[str, Route]:
        """The routes, with each group's present members in the stages that name it, and no leaver."""
        return {
            name: route.model_copy(update={"stages": tuple(map(self._with_members, route.stages))})
            for name, route in self._written_routes.items()
        }

    @cached_property
    def account_owners(self) -> dict[str, str]:
        """The reviewer of each chat account, by `CHANNEL:ID`."""
        return {":".join(chat): name for name, person in self.reviewers.items() for chat in person.chat_ids.items()}

    @cached_property
    def leavers(self) -> frozenset[str]:
        """The reviewers with a deactivated account. They have no rights, by any way in."""
        return frozenset(name for address, name in self.account_owners.items() if address in self.roster.deactivated)

    @cached_property
    def active_reviewers(self) -> dict[str, Reviewer]:
        return {name: person for name, person in self.reviewers.items() if name not in self.leavers}

    def names_people(self, route: str, stage: int) -> bool:
        """Whether a stage was written with reviewers or groups, whoever is left of them."""
        written = self._written_routes[route].stages[stage]
        return bool(written.reviewers or written.groups)

    def leavers_on(self, route: str, stage: int) -> frozenset[str]:
        """Those who could otherwise answer once `stage` has opened."""
        opened = self._written_routes[route].stages[: stage + 1]
        return self.leavers.intersection(name for each in opened for name in self._named_by(each))

    def members(self, group_name: str) -> tuple[str, ...]:
        group = self.groups[group_name]
        if group.sign_on:
            return tuple(name for name in self.reviewers if (group.sign_on, name) in self.roster.claimed)
        if group.address is None:
            return group.reviewers
        return self.reviewers_among(group.address, self.roster.users.get(group.address, ()))

    def reviewers_among(self, address: str, users: Container[str]) -> tuple[str, ...]:
        """Of the users in a platform's group, only those count whom the configuration names."""
        channel = address.partition(":")[0]
        return tuple(name for name, person in self.reviewers.items() if person.chat_ids.get(channel, "") in users)

    def possible_reviewers(self, route: Route) -> set[str]:
        """All who could ever answer on a route, whoever is put in a platform's or a provider's group."""
        groups = [self.groups[name] for stage in route.stages for name in stage.groups if name in self.groups]
        if any(group.sign_on for group in groups):
            return set(self.reviewers)
        channels = {channel for group in groups for channel in group.chat_ids}
        could_join = [name for name, person in self.reviewers.items() if channels & person.chat_ids.keys()]
        return set(could_join).union(route.reviewers(len(route.stages)), *(group.reviewers for group in groups))

    def first_stages(self, reviewer: str) -> dict[str, int]:
        """The routes that a reviewer is on, each with the first stage that asks them."""
        stages = {name: route.first_stage_of(reviewer) for name, route in self.all_routes.items()}
        return {name: stage for name, stage in stages.items() if stage is not None}

    def stages_reviewed_by(self, caller: Caller) -> dict[str, int]:
        """As `first_stages`. Someone in another role gets nothing by sharing a reviewer's name."""
        return self.first_stages(caller.name) if caller.role == "reviewer" else {}

    def route(self, name: str) -> Route:
        """A route that has been removed still has open requests; nobody may answer them."""
        return self.all_routes.get(name) or Route(stages=(Stage(),))

    @cached_property
    def all_tools(self) -> dict[str, Tool]:
        return with_built_ins(self.tools)

    @property
    def secret_args(self) -> dict[str, tuple[str, ...]]:
        return {name: tool.secret_args for name, tool in self.tools.items()}

    def tool(self, name: str) -> Tool:
        return self.all_tools.get(name, UNDECLARED)

    def upstream_of(self, tool: str) -> str | None:
        """The MCP server whose name a tool's begins with. Built-in tools, and those with a `call`, keep their names."""
        for server in self.mcp:
            if tool.startswith(f"{server}_"):
                return None if tool in BUILT_IN_TOOLS or self.tool(tool).call else server
        return None

    def listing(self, server: str) -> Listing | None:
        """None until the server has answered at its present URL."""
        listing = self.listings.by_server.get(server)
        return listing if listing and listing.url == self.mcp[server].url else None

    def callable_by(self, requester: str) -> dict[str, Tool]:
        """The declared tools whose calls the gate makes for this requester."""
        return {
            name: tool
            for name, tool in self.tools.items()
            if tool.call and all(requester in self.credentials[each].requesters for each in tool.credentials)
        }

    def credentials_of(self, tool: str) -> tuple[str, ...]:
        """Only a requester whom they all name may use the tool."""
        server = self.upstream_of(tool)
        credential = self.mcp[server].credential if server else None
        return (credential,) if credential else self.tool(tool).credentials

    @cached_property
    def policy_hash(self) -> str:
        """Tells policies apart. The trail takes `policy_name`, since a rule may spell out a secret."""
        return hashlib.sha256(pydantic_core.to_json(self.policy())).hexdigest()[:32]

    def policy(self) -> dict[str, object]:
        """The settings by which requests are judged."""
        policy: dict[str, object] = {
            "tools": self.all_tools,
            "rules": self.rules,
            "learning": self.learning,
            "routes": self._written_routes,
            "groups": self.groups,
            "reviewers": {name: (one.chat_ids, one.email) for name, one in self.reviewers.items()},
            "requesters": {
                name: (one.route, one.trust_annotations, one.acts_for_nobody) for name, one in self.requesters.items()
            },
            "credentials": {name: credential.requesters for name, credential in self.credentials.items()},
        }
        if self.sign_on:
            subjects = {name: one.subject for name, one in self.reviewers.items() if one.subject}
            policy["sign_on"] = self.sign_on.model_dump(exclude={"client_secret"}) | {"subjects": subjects}
        if self.limits:
            policy["limits"] = self.limits
        if self.mcp:
            policy["mcp"] = {name: (server.url_hash, server.credential) for name, server in self.mcp.items()}
        return policy

    def bearer_keys(self) -> Iterator[tuple[str, Caller]]:
        """The hash of each key, with its owner."""
        for name, requester in self.requesters.items():
            yield stored_hash(requester.key), Caller("requester", name)
        for name, reviewer in self.active_reviewers.items():
            if reviewer.key:
                yield stored_hash(reviewer.key), Caller("reviewer", name)
        for name, auditor in self.auditors.items():
            yield stored_hash(auditor.key), Caller("auditor", name)

    def caller(self, key: str) -> Caller | None:
        return self._callers.get(hash_key(key))

    def require(self, caller: Caller) -> None:
        """A call can outlast the configuration that let it in, so each attempt at a change asks again."""
        if caller.key_hash:
            is_known = (owner := self._callers.get(caller.key_hash)) is caller or owner == caller
        elif caller.role == "reviewer":
            is_known = caller.name in self.active_reviewers
        else:
            is_known = caller.name in getattr(self, f"{caller.role}s")
        if not is_known:
            raise Unauthenticated("bad_key", "The key has been revoked.")

    def reviewer_in_chat(self, channel: str, user: str) -> str | None:
        name = self.account_owners.get(f"{channel}:{user}")
        return None if name in self.leavers else name

    def zone_of(self, reviewer: str | None) -> str | None:
        """The reviewer's own time zone, or else the gate's. None if neither is set."""
        person = self.reviewers.get(reviewer or "")
        return (person and person.timezone) or self.timezone

    def wall_clock(self, reviewer: str | None, now: datetime) -> WallClock:
        """With no reviewer, for a shared chat. It names its zone there, and where it falls back on the machine's."""
        zone = self.zone_of(reviewer)
        return WallClock(ZoneInfo(zone) if zone else None, now, names_zone=not (reviewer and zone))

    def reviewers_at(self, address: str | None) -> tuple[str, ...]:
        """Those whose mailbox an e-mail address may be. A reviewer's name can be an address too."""
        mailbox = address and mailbox_of(address)
        return self._mailboxes.get(mailbox, ()) if mailbox else ()

    def principals(self, request: Request) -> frozenset[str]:
        """For whom a request is made. An address counts for its owners then and now, so a reload frees no vote."""
        if not request.on_behalf_of:
            return _NOBODY
        return frozenset((request.on_behalf_of, *request.address_of, *self.reviewers_at(request.on_behalf_of)))

    def knows_principal(self, route: Route, requester: str, on_behalf_of: str | None) -> bool:
        """Whether it is certain which of a route's reviewers a request is made for, if any."""
        if not (on_behalf_of or "").strip():
            return requester in self.requesters and self.requesters[requester].acts_for_nobody
        if on_behalf_of in self.reviewers:
            return True
        if (address := address_in(on_behalf_of)) is None:
            return False
        if any(address in self.reviewers[name].email for name in self.reviewers_at(address)):
            return True
        # An address that nobody has could be that of a reviewer who has none.
        return all(self.reviewers[name].email for name in self.possible_reviewers(route))

    def can_exclude(self, route: Route, requester: str, on_behalf_of: str | None) -> bool:
        """Without self-approval, the gate must know whom to keep from voting."""
        return route.self_approval or self.knows_principal(route, requester, on_behalf_of)

    def stage_asked(self, request: Request, number: int) -> Stage:
        """A stage without its reviewers who are away, unless that would leave nobody who can answer."""
        route = self.route(request.route)
        stage, away = route.stages[number], self.roster.away
        if not away or away.issuperset(route.voters_of(number, self.principals(request))):
            return stage
        return stage.model_copy(update={"reviewers": tuple(name for name in stage.reviewers if name not in away)})

    def chats(self, stage: Stage) -> list[tuple[str, str]]:
        """The channel and chat of each card that a stage sends."""
        if notify := dict.fromkeys(stage.notify):
            return [(channel, chat) for channel, _, chat in (address.partition(":") for address in notify)]
        return [chat for name in stage.reviewers for chat in self.direct_chats(name)]

    def direct_chats(self, reviewer: str, *, preferring: str | None = None) -> list[tuple[str, str]]:
        """Each as a channel and a chat. With one in the channel `preferring`, only that."""
        known = self.active_reviewers.get(reviewer)
        chats = [chat for chat in known.chat_ids.items() if chat[0] in self.channels] if known else []
        return [chat for chat in chats if chat[0] == preferring] or chats

    def reached_without_cards(self, stage: Stage) -> bool:
        """A reviewer with no chat id looks at the command line, so no failed card can cut them off."""
        return any(not self.direct_chats(name) for name in stage.reviewers)

    def secret_values(self) -> list[str]:
        return [secret for _, secret in secrets_in(self)]

    @cached_property
    def _callers(self) -> dict[str, Caller]:
        return {key: replace(caller, key_hash=key) for key, caller in self.bearer_keys()}

    @cached_property
    def _mailboxes(self) -> dict[str, tuple[str, ...]]:
        owners: dict[str, tuple[str, ...]] = {}
        for name, reviewer in self.reviewers.items():
            for mailbox in set(filter(None, map(mailbox_of, (name, *reviewer.email)))):
                owners[mailbox] = (*owners.get(mailbox, ()), name)
        return owners

    @cached_property
    def _written_routes(self) -> dict[str, Route]:
        """`default` asks every reviewer unless it is written out."""
        return {DEFAULT_ROUTE: Route(stages=(Stage(reviewers=tuple(self.reviewers)),))} | self.routes

    def _named_by(self, stage: Stage) -> Iterable[str]:
        members = (name for group in stage.groups if group in self.groups for name in self.members(group))
        return dict.fromkeys((*stage.reviewers, *members))

    def _with_members(self, stage: Stage) -> Stage:
        names = self._named_by(stage)
        return stage.model_copy(update={"reviewers": tuple(name for name in names if name not in self.leavers)})
