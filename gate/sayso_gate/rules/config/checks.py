"""Mistakes that show only across tables. Each is reported with its key and its fix."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from sayso_gate.model.plural import plural
from sayso_gate.model.request import Automatic
from sayso_gate.rules.config.callers import LOCAL_REQUESTER
from sayso_gate.rules.config.channels import ChannelSettings
from sayso_gate.rules.config.model import Config
from sayso_gate.rules.config.policy import Limit, Rule, Tool
from sayso_gate.rules.config.routes import Group, Route
from sayso_gate.rules.config.values import check_service_url
from sayso_gate.rules.params import is_required
from sayso_gate.rules.urls import PLACEHOLDER, fixed_among

Mistake = tuple[str, str]
KnownChannels = Mapping[str, type[ChannelSettings]]

_NAME = re.compile(r"\w[\w.@-]{0,63}")


def find_mistakes(config: Config, known: KnownChannels) -> Iterator[Mistake]:
    if config.database and not config.secret_keys:
        yield "secret_keys", "required with `database`; make one with `openssl rand -hex 32`"
    yield from _names(config)
    yield from _repeats("key", ((key, f"{who.role}s.{who.name}.key") for key, who in config.bearer_keys()))
    yield from _chat_ids(config, known)
    addresses = ((email, f"reviewers.{name}.email") for name, one in config.reviewers.items() for email in one.email)
    yield from _repeats("address", addresses)
    for name, requester in config.requesters.items():
        if requester.route not in config.all_routes:
            yield f"requesters.{name}.route", f"there is no [routes.{requester.route}]; add it or name another"
    for name, group in config.groups.items():
        yield from _group(f"groups.{name}", group, config)
    for name, route in config.routes.items():
        yield from _route(f"routes.{name}", route, config)
    yield from _sign_on(config)
    yield from _policy(config)
    yield from _calls(config)
    yield from _mcp_servers(config)
    yield from _kept_credentials(config)


def _names(config: Config) -> Iterator[Mistake]:
    for table in ("requesters", "reviewers", "auditors", "groups", "routes", "credentials"):
        for name in getattr(config, table):
            if not _NAME.fullmatch(name):
                yield f"{table}.{name}", "a name is up to 64 letters, digits and `_.@-`; rename it"
    for name in config.reviewers.keys() & set(Automatic):
        yield f"reviewers.{name}", "this name is reserved for automatic decisions; rename the reviewer"


def _repeats(kind: str, values: Iterable[tuple[Hashable, str]]) -> Iterator[Mistake]:
    first_place: dict[Hashable, str] = {}
    for value, place in values:
        if first_place.setdefault(value, place) != place:
            yield place, f"the same {kind} is used at {first_place[value]}; give each its own"


def _chat_ids(config: Config, known: KnownChannels) -> Iterator[Mistake]:
    ids = [
        ((channel, user), f"reviewers.{name}.{channel}")
        for name, reviewer in config.reviewers.items()
        for channel, user in reviewer.chat_ids.items()
    ]
    for (channel, user), place in ids:
        if not re.fullmatch(known[channel].user_pattern, user):
            yield place, known[channel].user_hint
    yield from _repeats("chat id", ids)


def _group(place: str, group: Group, config: Config) -> Iterator[Mistake]:
    if len(group.chat_ids) + len({"reviewers", "sign_on"} & group.model_fields_set) != 1:
        yield place, "give either `reviewers`, or the id of one chat platform's group, or `sign_on`"
    if group.sign_on and config.sign_on is None:
        yield f"{place}.sign_on", "there is no [sign_on] to name the members; add it"
    yield from _unknown_reviewers(place, group.reviewers, config)
    for channel, group_id in group.chat_ids.items():
        settings = config.channels.get(channel)
        if settings is None:
            yield f"{place}.{channel}", f"there is no [{channel}] to ask for the members; add it"
        elif not (settings.group_pattern and re.fullmatch(settings.group_pattern, group_id)):
            yield f"{place}.{channel}", settings.group_hint


def _sign_on(config: Config) -> Iterator[Mistake]:
    subjects = ((one.subject, f"reviewers.{name}.subject") for name, one in config.reviewers.items() if one.subject)
    yield from _repeats("subject", subjects)
    if config.sign_on is None:
        return
    if config.public_url is None:
        yield "public_url", "required with [sign_on], since the provider sends browsers back to it; add it"
        return
    try:
        check_service_url(config.public_url)
    except ValueError as mistake:
        yield "public_url", f"with [sign_on], {mistake}"


def _unknown_reviewers(place: str, names: Iterable[str], config: Config) -> Iterator[Mistake]:
    for name in names:
        if name not in config.reviewers:
            fix = "a stage names a group under `groups`" if name in config.groups else "add it or fix the name"
            yield f"{place}.reviewers", f"there is no [reviewers.{name}]; {fix}"


def _route(place: str, route: Route, config: Config) -> Iterator[Mistake]:
    people = len(config.possible_reviewers(route))
    if route.quorum > people:
        yield (
            f"{place}.quorum",
            f"{route.quorum} cannot be reached by {plural(people, 'reviewer')}; lower it or add reviewers",
        )
    for number, stage in enumerate(route.stages):
        yield from _unknown_reviewers(f"{place}.stages[{number}]", stage.reviewers, config)
        for name in stage.groups:
            if name not in config.groups:
                yield f"{place}.stages[{number}].groups", f"there is no [groups.{name}]; add it or fix the name"
        if stage.remind_before and stage.remind_before >= stage.timeout:
            yield f"{place}.stages[{number}].remind_before", "it must be shorter than the stage's timeout"
        for address in stage.notify:
            channel, _, chat = address.partition(":")
            settings = config.channels.get(channel)
            if settings is None:
                yield f"{place}.stages[{number}].notify", f'"{address}" must be "CHANNEL:ID" for a configured channel'
            elif not re.fullmatch(settings.chat_pattern, chat):
                yield f"{place}.stages[{number}].notify", settings.chat_hint


def _named_entries(table: str, entries: Sequence[Rule | Limit], config: Config) -> Iterator[Mistake]:
    yield from _repeats("name", ((entry.name, f"{table}[{number}].name") for number, entry in enumerate(entries)))
    for number, entry in enumerate(entries):
        place = f"{table}[{number}].route"
        if entry.route and entry.then != "ask":
            yield place, f'only a {table.removesuffix("s")} with then = "ask" takes a route; remove it'
        elif entry.route and entry.route not in config.all_routes:
            yield place, f"there is no [routes.{entry.route}]; add it or name another"


def _undeclared_args(place: str, tool: Tool) -> Iterator[Mistake]:
    if tool.params is None:
        return
    for key in ("amount_arg", "path_arg", "command_arg", "secret_args", "editable", "learn_by"):
        named = getattr(tool, key) or ()
        for name in [named] if isinstance(named, str) else named:
            if name not in tool.params:
                yield f"{place}.params", f"{key} names {name}, which is not among them; add it or fix the name"
    if tool.amount_arg and tool.type_of(tool.amount_arg) == "boolean":
        yield f"{place}.params", f'{tool.amount_arg} is the amount_arg; make it a "number" or an "integer"'


def _policy(config: Config) -> Iterator[Mistake]:
    yield from _named_entries("rules", config.rules, config)
    yield from _named_entries("limits", config.limits, config)
    for number, limit in enumerate(config.limits):
        if limit.sum is None and limit.max != int(limit.max):
            yield f"limits[{number}].max", 'without `sum` it counts calls; write a whole number, or add sum = "amount"'
    for name, tool in config.tools.items():
        yield from _undeclared_args(f"tools.{name}", config.tool(name))
        for credential in tool.release:
            if credential not in config.credentials:
                yield f"tools.{name}.release", f"there is no [credentials.{credential}]; add it or fix the name"
    for name, held in config.credentials.items():
        for requester in held.requesters:
            if requester not in (config.requesters or [LOCAL_REQUESTER]):
                yield f"credentials.{name}.requesters", f"there is no [requesters.{requester}]; add it or fix the name"


def _calls(config: Config) -> Iterator[Mistake]:
    for name, tool in config.tools.items():
        if tool.call is None:
            continue
        place, params = f"tools.{name}.call", tool.params or {}
        for placeholder in PLACEHOLDER.findall(tool.call.url):
            if placeholder not in params or not is_required(params[placeholder]):
                yield f"{place}.url", f"{{{placeholder}}} is no required parameter; add it to `params`, without a `?`"
        for fixed in fixed_among(tool.call.url, params):
            yield f"{place}.url", f"its query sets {fixed}, which is a parameter too; remove one of them"
        if tool.call.method == "GET" and "encoding" in tool.call.model_fields_set and tool.call.encoding == "json":
            yield f"{place}.encoding", "a GET has no body, so its arguments go in the query; remove this key"
        if tool.release:
            yield f"tools.{name}.release", "the gate makes this tool's call, so nothing is released; remove this key"


def _mcp_servers(config: Config) -> Iterator[Mistake]:
    for name in config.mcp:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,31}", name):
            yield f"mcp.{name}", "it begins the names of tools; use a letter, then up to 31 letters, digits, - or _"
        for other in config.mcp:
            if name.startswith(f"{other}_"):
                yield f"mcp.{name}", f"the names of its tools could be those of [mcp.{other}]; rename one of them"
    for name, tool in config.tools.items():
        if tool.release and (server := config.upstream_of(name)):
            yield f"tools.{name}.release", f"it is a tool of [mcp.{server}], so nothing is released; remove this key"


def _credential_uses(config: Config) -> Iterator[tuple[str, str]]:
    """Each place that has the gate send a credential, with that credential's name."""
    for name, tool in config.tools.items():
        if tool.call and tool.call.credential is not None:
            yield f"tools.{name}.call.credential", tool.call.credential
    for name, server in config.mcp.items():
        if server.credential is not None:
            yield f"mcp.{name}.credential", server.credential


def _kept_credentials(config: Config) -> Iterator[Mistake]:
    """A credential that the gate sends must fit in a header, and must never reach a requester, under any name."""
    for place, name in _credential_uses(config):
        if name not in config.credentials:
            yield place, f"there is no [credentials.{name}]; add it or fix the name"
            continue
        value = config.credentials[name].value
        if not value.get_secret_value().isprintable():
            yield f"credentials.{name}.value", f"it holds a line break or control character, so {place} cannot send it"
        same = {other for other, credential in config.credentials.items() if credential.value == value}
        for tool_name, tool in config.tools.items():
            for released in same.intersection(tool.release):
                yield f"tools.{tool_name}.release", f"{released} is used at {place}, so it stays in the gate; remove it"
