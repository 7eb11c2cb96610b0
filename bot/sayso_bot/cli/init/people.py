"""The edits that add reviewers and requesters, and give them keys."""

import re
from collections.abc import Iterable
from itertools import chain, count

from sayso.home import REQUESTER_KEY_FILE, home
from sayso_bot.cli.init.config_file import ConfigFile
from sayso_bot.cli.init.platform import Account, SetupError
from sayso_bot.server.first_run import OWNER
from sayso_bot.server.state import local_requester_key
from sayso_gate.model.keys import new_bearer_key
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.callers import LOCAL_REQUESTER
from sayso_gate.rules.config.emails import address_in
from sayso_gate.rules.config.values import hash_key

_LONGEST_SUGGESTION = 32
_COMMENTS = {"reviewer": "may decide", "requester": "may ask, and never decide", "auditor": "may only read the trail"}


def unclaimed_owner(config: Config) -> str | None:
    """The reviewer that a first `sayso serve` made, for as long as it is the only one and has no chat account."""
    is_unclaimed = list(config.reviewers) == [OWNER] and not config.reviewers[OWNER].chat_ids
    return OWNER if is_unclaimed else None


def unused_name(file: ConfigFile, account: Account) -> str:
    """Never an existing reviewer's name: anyone can pick a handle, and must not gain that reviewer's rights by it."""
    words = re.findall(r"\w[\w.-]*", (account.handle or account.full_name).lower())
    base = "-".join(words)[:_LONGEST_SUGGESTION] or "reviewer"
    taken = {*file.tables.get("reviewers", ()), "policy", "learned"}
    return next(name for name in chain([base], (f"{base}-{number}" for number in count(2))) if name not in taken)


def link_account(file: ConfigFile, name: str, channel: str, account: Account) -> None:
    """Give a reviewer, new or not, an account in a chat."""
    linked = str(file.tables.get("reviewers", {}).get(name, {}).get(channel, account.id))
    if linked != account.id:
        raise SetupError(f"{name} already has the {channel} id {linked}. Choose another name, or edit {file.path}.")
    if (holder := file.config.reviewer_in_chat(channel, account.id)) not in (None, name):
        raise SetupError(f"That account ({account}) already belongs to the reviewer {holder}.")
    file.put("reviewers", name, values={channel: account.id}, comment=_COMMENTS["reviewer"])


def read_addresses(typed: Iterable[str]) -> list[str]:
    addresses = [address_in(text) for text in typed]
    if None in addresses:
        raise SetupError("--email takes one plain e-mail address in ASCII, like dana@example.com.")
    return list(filter(None, addresses))


def set_addresses(file: ConfigFile, name: str, addresses: Iterable[str]) -> None:
    file.put("reviewers", name, values={"email": list(dict.fromkeys(addresses))}, comment=_COMMENTS["reviewer"])


def check_route(file: ConfigFile, route: str | None) -> None:
    if route and route not in file.config.all_routes:
        raise SetupError(f"There is no route {route}. The routes are: {', '.join(file.config.all_routes)}.")


def join_route(file: ConfigFile, name: str, route: str | None) -> None:
    """Add a reviewer to a route's first stage. A default route that is not written out has everyone already."""
    if route in file.config.routes:
        reviewers = file.tables["routes"][route]["stages"][0].setdefault("reviewers", [])
        if name not in reviewers:
            reviewers.append(name)


def word_on_routes(config: Config, name: str) -> str:
    routes = [key for key, route in config.all_routes.items() if route.first_stage_of(name) is not None]
    if routes:
        return f"{name} is asked on the route{'s' * (len(routes) > 1)} {', '.join(routes)}."
    return (
        f"{name} is on no route yet, and so is asked nothing. To change that, run\n"
        f"`sayso reviewer add {name} --route ROUTE` with one of: {', '.join(config.all_routes)}."
    )


def add_requester(file: ConfigFile, name: str, route: str | None) -> str:
    """Returns the only copy of its key."""
    if name in _requesters(file.config):
        raise SetupError(f"There is a requester {name} already. For a new key, run `sayso key rotate {name}`.")
    if not file.config.requesters:  # the local one is implied only while none is named
        local_requester_key(home())
        local = {"key": file.reference(REQUESTER_KEY_FILE)}
        file.put("requesters", LOCAL_REQUESTER, values=local, comment="clients on this machine")
    key = new_key(file, "requester", name)
    if route:
        file.put("requesters", name, values={"route": route}, comment=_COMMENTS["requester"])
    return key


def new_key(file: ConfigFile, role: str, name: str) -> str:
    """Returns the only copy: the file gets the hash."""
    key = new_bearer_key()
    file.put(f"{role}s", name, values={"key": hash_key(key)}, comment=_COMMENTS[role])
    return key


def role_of(config: Config, name: str, wanted: str | None) -> str:
    names = {"reviewer": list(config.reviewers), "requester": _requesters(config), "auditor": list(config.auditors)}
    roles = [role for role in names if name in names[role] and wanted in (None, role)]
    if len(roles) > 1:
        raise SetupError(f"{name} has the roles {' and '.join(roles)}. Say which with --role.")
    if not roles:
        known = "; ".join(f"{role}s: {', '.join(names[role]) or 'none'}" for role in names)
        raise SetupError(f"There is no {wanted or 'reviewer, requester or auditor'} {name} ({known}).")
    return roles[0]


def uses_local_key(file: ConfigFile, requester: str) -> bool:
    """Whether its key is the one that clients on this machine read from SAYSO_HOME."""
    if not file.config.requesters:
        return True
    return bool(file.tables["requesters"][requester]["key"] == file.reference(REQUESTER_KEY_FILE))


def _requesters(config: Config) -> list[str]:
    return list(config.requesters) or [LOCAL_REQUESTER]
