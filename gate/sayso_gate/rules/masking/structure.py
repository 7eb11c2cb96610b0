"""Walks an action's JSON, and says of each string and number what its surroundings make of it."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from sayso_gate.model.json import Json
from sayso_gate.rules.masking.commands import program_name, secret_arguments
from sayso_gate.rules.masking.fields import may_be_key
from sayso_gate.rules.masking.tables import (
    COLLECTIONS,
    FILES,
    LABELLED,
    LABELS,
    RUNNERS,
    SCRIPTS,
    Kind,
    kind_of,
    names_subject,
    plain_name,
)

_LONGEST_COMMAND = 1000  # items: a longer list is data


class Role(NamedTuple):
    is_script: bool | None = None  # None if unknown
    kind: Kind | None = None  # of the secret that it may be, from `offset` on
    offset: int = 0
    name: str = ""  # that it stands under
    holds_secrets: bool = False  # under any name
    is_prose: bool = False  # the requester's own words, which change nothing that runs
    is_remark: bool = False  # a comment or a note, whose plain words are the message
    is_name: bool = False  # of the tool, an argument or a file
    is_subject: bool = False  # says what is acted on


ANY, SCRIPT, FILE, PROSE = Role(), Role(is_script=True), Role(is_script=False), Role(is_script=False, is_prose=True)
REMARK = PROSE._replace(is_remark=True)
NAME = Role(is_name=True, is_subject=True)
SUBJECT = Role(is_subject=True)


class Walk:
    """Copies an action, with what `text` and `declared` make of its values."""

    def __init__(self, text: Callable[[str, Role], str], declared: Callable[[Any], Any]) -> None:
        self._text, self._declared = text, declared

    def action(self, action: Json, secret_args: Collection[str]) -> Json:
        return {
            key: self._value(value, NAME if key == "tool" else SUBJECT, secret_args if key == "args" else ())
            for key, value in action.items()
        }

    def files(self, files: dict[str, str]) -> dict[str, str]:
        return self._named(files, [self._text(text, FILE) for text in files.values()])

    def _named(self, entries: Json, values: list[Any]) -> Json:
        """The values under their masked names. Two names that mask alike are still two entries."""
        masked: Json = {}
        for key, value in zip(entries, values, strict=True):
            shown = self._text(key, NAME)
            masked[f"{shown}⟦{len(masked) + 1}⟧" if shown in masked else shown] = value
        return masked

    def _value(self, value: Any, role: Role, secret_args: Collection[str], program: Any = None) -> Any:
        if isinstance(value, str):
            return self._text(value, role)
        if isinstance(value, dict):
            return self._object(value, role, secret_args)
        if isinstance(value, list):
            roles = _item_roles(value, role, program)
            return [self._value(item, roles.get(index, role), secret_args) for index, item in enumerate(value)]
        if role.kind and type(value) is int and (shown := self._text(str(value), role)) != str(value):
            return shown
        return value

    def _object(self, value: Json, role: Role, secret_args: Collection[str]) -> Json:
        labels = (item for key, item in value.items() if isinstance(item, str) and plain_name(key) in LABELS)
        labelled = next(filter(None, map(kind_of, labels)), role.kind)
        if "SecureString" in (value.get("Type"), value.get("type")):
            labelled = Kind.PASSWORD
        program = value.get("command") or value.get("program")
        return self._named(
            value,
            [
                self._declared(item)
                if key in secret_args
                else self._value(item, _role(key, value, role, labelled), secret_args, program)
                for key, item in value.items()
            ],
        )


def _role(key: str, entries: Json, outer: Role, labelled: Kind | None) -> Role:
    item, name, kind = entries[key], plain_name(key), kind_of(key)
    if name == "secrets" and isinstance(item, list) and all(isinstance(it, str) for it in item):
        return Role(kind=Kind.KEY, name=key)  # more often their names than their values
    if name in COLLECTIONS or (name == "data" and entries.get("kind") == "Secret"):
        return Role(kind=Kind.PASSWORD if name == "passwords" else Kind.TOKEN, name=key, holds_secrets=True)
    if name in LABELLED or (name == "number" and labelled is Kind.ACCOUNT):
        kind = labelled
    elif name in ("pass", "pwd") and any(login in entries for login in ("user", "username", "login", "uid")):
        kind = Kind.PASSWORD
    elif name == "pwd" and kind and isinstance(item, str) and not any(map(str.isdigit, item)):
        kind = Kind.TOKEN  # alone, it may be the working directory
    elif name == "key" and not (isinstance(item, str) and may_be_key(item)):
        kind = None
    elif outer.holds_secrets and name not in LABELS and name != "id":
        kind = kind or outer.kind
    is_script = True if name in SCRIPTS else False if name in FILES else None
    return Role(is_script, kind, name=key if kind else "", is_subject=names_subject(key))


def _item_roles(items: list[Any], role: Role, program: Any) -> dict[int, Role]:
    """A list of strings may be a command, with or without its program, or a header and its value."""
    if role.kind or len(items) > _LONGEST_COMMAND or not all(isinstance(item, str) for item in items) or not items:
        return {}
    lead = [program] if isinstance(program, str) else ["program"] if items[0].startswith("-") else []
    words = [*lead, *items]
    roles = {} if RUNNERS.isdisjoint(map(program_name, words)) else dict.fromkeys(range(len(items)), SCRIPT)
    if len(items) == 2 and items[0][:1].isupper() and kind_of(items[0]):
        roles[1] = Role(kind=Kind.TOKEN)
    for argument in secret_arguments(words):
        index = argument.number - len(lead)
        if not (argument.is_setting and roles.get(index) is SCRIPT):  # `sh -c "TOKEN=x deploy"` is no single setting
            roles[index] = Role(None, argument.kind, argument.offset, argument.name)
    return roles
