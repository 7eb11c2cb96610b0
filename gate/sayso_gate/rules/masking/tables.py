"""The names, formats and programs that masking knows, read from the files in table/."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from importlib.resources import files
from typing import Any

_RAREST_FIRST = "zqjxkvbywgpfmucdlhrsnioate"  # in English


class Kind(StrEnum):
    """What a value must look like to be a secret in its place. names.toml explains the first six."""

    PASSWORD = "password"
    TOKEN = "token"
    KEY = "key"
    NUMBER = "number"
    PIN = "pin"
    ACCOUNT = "account"
    CERTAIN = "certain"  # a known format
    NAME = "name"  # of a secret that is kept elsewhere, so never hidden


@dataclass(frozen=True)
class Format:
    hints: tuple[str, ...]
    source: str
    flags: int
    kind: Kind | None

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Compiled on first use, since most formats never meet their hint."""
        return re.compile(self.source, self.flags)


class Formats:
    def __init__(self, rows: list[dict[str, str]], flags: int) -> None:
        self.all = [
            Format(tuple(row["hints"].split()), row["pattern"], flags, Kind(row["kind"]) if "kind" in row else None)
            for row in rows
        ]
        self._hints = [(hint, number) for number, each in enumerate(self.all) for hint in each.hints or ("",)]

    def hinted_in(self, text: str) -> list[Format]:
        """Those that it may hold, in their order."""
        lowered = text.lower()
        return [self.all[number] for number in dict.fromkeys([at for hint, at in self._hints if hint in lowered])]


@dataclass(frozen=True, slots=True)
class Program:
    subcommand: frozenset[str] = frozenset()
    flags: tuple[str, ...] = ()
    attached: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()
    pairs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    before_host: tuple[str, ...] = ()
    stdin: tuple[str, ...] = ()
    word: re.Pattern[str] | None = None
    skips: re.Pattern[str] | None = None
    operand: int = 0
    leading: bool = False


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("table", f"{name}.toml").read_text("utf-8-sig"))


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _joined(text: str) -> frozenset[str]:
    return _words(text.replace("_", ""))


def _programs(rows: dict[str, dict[str, Any]]) -> dict[str, list[Program]]:
    programs = defaultdict(list)
    for heading, row in rows.items():
        keys: dict[str, Any] = {key: tuple(it.split()) if isinstance(it, str) else it for key, it in row.items()}
        keys |= {key: re.compile(row[key]) for key in ("word", "skips") if key in row}
        for name, *subcommand in map(str.split, heading.split(",")):
            programs[name].append(Program(frozenset(subcommand), **keys))
    return {name: sorted(entries, key=lambda entry: -len(entry.subcommand)) for name, entries in programs.items()}


def _any_of(hints: Iterable[str]) -> re.Pattern[str]:
    """Looks for each hint from its rarest character, so that the search passes over most of a text without stopping."""
    by_character = defaultdict(list)
    for hint in sorted(set(hints)):
        rarest = min(hint, key=_RAREST_FIRST.find)  # a sign or a digit, if it has one
        by_character[rarest].append(f"{re.escape(hint.partition(rarest)[2])}(?<={re.escape(hint)})")
    return re.compile("|".join(f"{re.escape(first)}(?:{'|'.join(rests)})" for first, rests in by_character.items()))


_names, _shapes, _commands = _read("names"), _read("formats"), _read("programs")

COLLECTIONS, LABELS, LABELLED = (_joined(_names[key]) for key in ("collections", "labels", "labelled"))
SCRIPTS, FILES = (_joined(_names[key]) for key in ("scripts", "files"))
SCHEMES, DECIDING, PROSE, COMMANDS = (_words(_names["values"][k]) for k in ("schemes", "deciding", "prose", "commands"))
VERBS, _SUBJECTS, _RECORDS, _TICKETS = (_words(_names[key]) for key in ("verbs", "subjects", "records", "tickets"))
IDENTIFIER, ASSET = (re.compile("|".join(_shapes[key])) for key in ("identifiers", "assets"))
TOKENS, LEADS = Formats(_shapes["tokens"], re.A), Formats(_shapes["leads"], re.I)
PROSE_LEADS = Formats(_shapes["prose_leads"], re.I)
ISSUED = re.compile("|".join(_shapes["issuers"]))
IBAN_LENGTHS = {entry[:2]: int(entry[2:]) for entry in _shapes["ibans"].split()}
ACCOUNT_HINT = re.compile(r"\d(?:(?:[ \xa0-]?\d){12}|(?<=[A-Za-z]{2}\d)\d(?:[ \xa0-]?[A-Za-z\d]){11})")
WRAPPERS, RUNNERS, PLAIN, SETTERS = (_words(_commands[key]) for key in ("wrappers", "runners", "plain", "setters"))
PROGRAMS = _programs(_commands["programs"])

_ENDINGS = {ending: Kind(kind) for kind, endings in _names["endings"].items() for ending in _joined(endings)}
_SUFFIXES, _SWITCHES, _IDENTIFIERS = (_words(_names[key]) for key in ("suffixes", "switches", "identifiers"))
_RUN_TOGETHER = re.compile(r"(?:password|passwd|secret|token|apikey)\Z")  # `dbpassword`, but not `bypass`
_ATTRIBUTES = _words(_names["attributes"])
_WITHIN = re.compile(r"(?:\A|_)(?:password|secret|token|api_?key)_")
_PART = re.compile(r"[bB](?:ase)?64|[sS]3|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NAME_ENDING = 60  # characters: how a name ends is all that marks it as a secret's

_HINTS = (
    *_names["hints"].split(),
    *(hint for token in TOKENS.all for hint in token.hints),
    *(hint for lead in LEADS.all if lead.kind for hint in lead.hints),
    "@",
)
_ANY_HINT = _any_of(_HINTS)
_ONLY_LETTERS = bytes(byte if chr(byte).islower() and byte < 128 else 32 for byte in range(256))
_HINT_WORDS = frozenset(
    max(word.lower().encode().translate(_ONLY_LETTERS).split(), key=len)
    for word in (*_names["hint_words"].split(), *PROGRAMS)
)
_COLON_AFTER_DIGITS = re.compile(r":(?<=\d{6}:)")  # as in a Telegram token


def kind_of(name: str) -> Kind | None:
    """The kind of secret that an argument, option or variable of this name holds: none for `max_tokens`."""
    return _kind_of(name[-_NAME_ENDING:])


def names_subject(name: str) -> bool:
    """Whether an argument or option of this name says what is acted on, as `to` and `--instance-ids` do."""
    return _ends_in(name[-_NAME_ENDING:], _SUBJECTS)


def names_record(name: str) -> bool:
    """Whether a number of this name is an id or a time, as `order` and `run_id` are."""
    return _ends_in(name[-_NAME_ENDING:], _RECORDS)


@lru_cache(maxsize=4096)
def _ends_in(name: str, words: frozenset[str]) -> bool:
    last = "".join(_PART.findall(name)[-1:]).lower()
    return last in words or last.removesuffix("s") in words


def plain_name(name: str) -> str:
    """As the tables spell it."""
    return name[-_NAME_ENDING:].lower().replace("_", "").replace("-", "")


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> Kind | None:
    parts = [part.lower() for part in _PART.findall(name)]
    if parts[-1:] == ["pass"] and not name.isupper() and _TICKETS.issuperset(parts[-2:-1]):
        return None if parts[:-1] else Kind.TOKEN  # alone, it may be a ticket or a compiler's step
    while parts and name != "PWD":
        for start in range(max(len(parts) - 3, 0), len(parts)):
            if kind := _ENDINGS.get("".join(parts[start:])):
                return _qualified(kind, parts[start - 1] if start else "")
        if ending := _RUN_TOGETHER.search(parts[-1]):
            return _ENDINGS[ending[0]]
        if parts.pop() not in _SUFFIXES:
            return _kind_within(name)
    return None


def _kind_within(name: str) -> Kind | None:
    parts = [part.lower() for part in _PART.findall(name)]
    if _ATTRIBUTES.isdisjoint(parts) and _IDENTIFIERS.isdisjoint(parts) and _WITHIN.search("_".join(parts)):
        return Kind.KEY
    return None


def _qualified(kind: Kind, qualifier: str) -> Kind | None:
    if qualifier in _IDENTIFIERS and kind in (Kind.TOKEN, Kind.KEY):
        return None
    return Kind.KEY if qualifier in _SWITCHES else kind


def may_hold_secret(text: str) -> bool:
    """The quick check, on any text or its JSON: if False, there is nothing to guess at."""
    lowered = text.lower()
    if _ANY_HINT.search(lowered):
        return True
    words = lowered.encode(errors="replace").replace(b"\\n", b" ").replace(b"\\t", b" ").translate(_ONLY_LETTERS)
    return not _HINT_WORDS.isdisjoint(words.split()) or _COLON_AFTER_DIGITS.search(text) is not None
