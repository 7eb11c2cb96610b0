"""The edits that take a requester, a reviewer or an auditor out of the configuration, and make nothing laxer.

They work on the document, not on `Config`, since the name's leftovers may be what keeps the file from being valid.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from sayso.home import REQUESTER_KEY_FILE, home
from sayso_bot.cli.init.config_file import ConfigFile
from sayso_bot.cli.init.platform import SetupError
from sayso_bot.server.settings import channel_settings
from sayso_gate.model.keys import new_bearer_key
from sayso_gate.model.plural import plural
from sayso_gate.rules.config import Config, Route
from sayso_gate.rules.config.callers import LOCAL_REQUESTER, Reviewer
from sayso_gate.rules.config.routes import Group

_QUOTED = re.compile(r"""(["'])(.*?)\1""")


@dataclass
class Removal:
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what is left for the operator to look at

    def take_out(self, value: str, table: Any, key: str, place: str) -> bool:
        """Take a value out of the list `table[key]`. Returns whether it was there."""
        if value not in (values := _list(table, key)):
            return False
        while value in values:
            values.remove(value)
        self.changes.append(f"Took {value} out of {place}.{key}.")
        return True

    def delete_table(self, file: ConfigFile, role: str, name: str) -> None:
        if name in (known := _tables(file, f"{role}s")):
            file.delete(f"{role}s", name)
            self.changes.append(f"Removed the {role} {name} from {file.path}.")
        elif not self.changes:
            raise file.fault or SetupError(
                f"There is no {role} {name} ({role}s: {', '.join(known) or 'none is named'}). "
                "If the file was changed since the gate read it, run `sayso reload`."
            )
        if role != "auditor":  # whom no rule can see
            self.notes.extend(_rules_that_mention(file, name))


def remove_requester(file: ConfigFile, name: str) -> Removal:
    is_last = _tables(file, "requesters").keys() <= {name}
    if is_last and name == LOCAL_REQUESTER:
        raise SetupError(
            f"Nothing was changed: {name} is the only requester, and a file that names none implies it. "
            f"To end its key, run `sayso key rotate {name}`."
        )
    removal = Removal()
    for credential, table in _tables(file, "credentials").items():
        if removal.take_out(name, table, "requesters", f"credentials.{credential}") and not table["requesters"]:
            removal.notes.append(f"No requester may use the credential {credential} now, so its tools are denied.")
    removal.delete_table(file, "requester", name)
    if is_last:
        # The key is new, because the one who is being removed may hold the old one.
        local = {"key": file.keep_secret(REQUESTER_KEY_FILE, new_bearer_key())}
        file.put("requesters", LOCAL_REQUESTER, values=local, comment="clients on this machine")
        removal.changes.append(
            f"Wrote out [requesters.{LOCAL_REQUESTER}], which a file with no other requester implies. "
            f"Its new key is in {home() / REQUESTER_KEY_FILE}."
        )
    return removal


def remove_auditor(file: ConfigFile, name: str) -> Removal:
    removal = Removal()
    removal.delete_table(file, "auditor", name)
    return removal


def remove_reviewer(file: ConfigFile, name: str) -> Removal:
    removal, reviewers, groups = Removal(), _tables(file, "reviewers"), _tables(file, "groups")
    emptied = [
        group
        for group, table in groups.items()
        if removal.take_out(name, table, "reviewers", f"groups.{group}") and not table["reviewers"]
    ]
    for place, stage, is_last in _stages(file):
        was_asked = removal.take_out(name, stage, "reviewers", place) or any(
            group in emptied for group in _list(stage, "groups")
        )
        for address in _direct_chats(reviewers.get(name, {})):
            if removal.take_out(address, stage, "notify", place) and not stage["notify"]:
                removal.notes.append(f"The cards of {place} now go to its reviewers' direct chats.")
        if was_asked and not _could_ask_anyone(stage, groups):
            # The stage stays, or the next would become the first. It also must not name an empty group, or the gate
            # would pass over it, and the next stage could answer sooner.
            for group in [] if is_last else list(_list(stage, "groups")):
                removal.take_out(group, stage, "groups", place)
            removal.notes.append(f"{place} has nobody now, so requests wait out its timeout. Name someone there.")
    removal.delete_table(file, "reviewer", name)
    if name not in reviewers:
        removal.notes.extend(_unowned_direct_chats(file, name))
    _check_who_is_left(file, name, removal)
    return removal


def _check_who_is_left(file: ConfigFile, name: str, removal: Removal) -> None:
    def refusal(cause: str, command: str, edit: str) -> SetupError:
        fix = f"First {edit} in {file.path}" if file.fault else f"First run `{command}`"  # which needs a valid file
        return SetupError(f"Nothing was changed: without {name}, {cause}. {fix}, then run this command again.")

    reviewers = {key: Reviewer(chat_ids=_chat_ids(table)) for key, table in _tables(file, "reviewers").items()}
    if not reviewers:
        raise refusal("no reviewer would be left", "sayso reviewer add NAME", "add a [reviewers.NAME]")
    with suppress(ValidationError):  # a mistake of another kind, which saving reports
        groups = {
            key: Group(reviewers=tuple(_list(table, "reviewers")), chat_ids=_chat_ids(table))
            for key, table in _tables(file, "groups").items()
        }
        left = Config(reviewers=reviewers, groups=groups)
        for key, table in _tables(file, "routes").items():
            route = Route.model_validate(table.unwrap())
            people = len(left.possible_reviewers(route))
            if people < route.quorum:
                cause = f"the route {key} would have {plural(people, 'reviewer')} for its quorum of {route.quorum}"
                raise refusal(cause, f"sayso reviewer add NAME --route {key}", f"add a reviewer to [routes.{key}]")
            if people == route.quorum and not route.self_approval:
                removal.notes.append(
                    f"The route {key} now needs every one of its reviewers, so it cannot approve a request made on "
                    f"behalf of one of them. To fix that, run `sayso reviewer add NAME --route {key}`."
                )


def _could_ask_anyone(stage: Any, groups: dict[str, Any]) -> bool:
    named = [groups.get(group, {}) for group in _list(stage, "groups")]
    return bool(_list(stage, "reviewers")) or any(_list(group, "reviewers") or _chat_ids(group) for group in named)


def _unowned_direct_chats(file: ConfigFile, name: str) -> Iterator[str]:
    """With a reviewer's table gone, nothing tells which address was theirs."""
    owned = {address for table in _tables(file, "reviewers").values() for address in _direct_chats(table)}
    anyones = "|".join(f"{channel}:(?:{settings.user_pattern})" for channel, settings in channel_settings().items())
    for place, stage, _ in _stages(file):
        for address in map(str, _list(stage, "notify")):
            if address not in owned and re.fullmatch(anyones, address):
                yield (
                    f"{place}.notify still sends cards to {address}, who is no reviewer. "
                    f"If that is {name}, take it out and run `sayso reload`."
                )


def _rules_that_mention(file: ConfigFile, name: str) -> Iterator[str]:
    whole_name = re.compile(rf"(?<![\w.@-]){re.escape(name)}(?![\w.@-])")
    for rule in _list(file.tables, "rules"):
        texts = _QUOTED.findall(str(rule.get("when"))) if isinstance(rule, dict) else []
        if any(whole_name.search(text) for _, text in texts):
            yield f'The rule "{rule.get("name")}" still mentions {name}, and would apply to a newcomer of that name.'


def _stages(file: ConfigFile) -> Iterator[tuple[str, Any, bool]]:
    """Each stage with its place, and whether it is its route's last."""
    for route, table in _tables(file, "routes").items():
        stages = _list(table, "stages")
        for number, stage in enumerate(stages):
            yield f"routes.{route}.stages[{number}]", stage, number == len(stages) - 1


def _chat_ids(table: Any) -> dict[str, str]:
    written = table.unwrap() if table else {}
    return {channel: str(written[channel]) for channel in channel_settings() if channel in written}


def _direct_chats(reviewer: Any) -> list[str]:
    return [f"{channel}:{user}" for channel, user in _chat_ids(reviewer).items()]


def _tables(file: ConfigFile, kind: str) -> dict[str, Any]:
    tables = file.tables.get(kind)
    return {name: one for name, one in tables.items() if isinstance(one, dict)} if isinstance(tables, dict) else {}


def _list(table: Any, key: str) -> list[Any]:
    values = table.get(key) if isinstance(table, dict) else None
    return values if isinstance(values, list) else []
