"""Reads a text reply to a card. Only a whole, known phrase means anything: "yes, but…" and "ok?" do not."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from importlib.resources import files

from sayso_gate.model.request import Verb

_LISTS = tomllib.loads(files("sayso_bot.channels.telegram").joinpath("words.toml").read_text("utf-8"))
_WORDS = {
    **{word: verb for verb in (Verb.APPROVE, Verb.REJECT) for words in _LISTS[verb].values() for word in words},
    "replan": Verb.REPLAN,
    "edit": Verb.EDIT,
}
# Keyboards add these unasked: skin tones, the emoji selector, direction marks, a byte-order mark.
_DECORATION = re.compile("[\U0001f3fb-\U0001f3ff\ufe0f\u200e\u200f\ufeff]")
_COMMAND = re.compile(r"[\s\u200e\u200f\ufeff]*+(?a:(reject|replan|edit))[\s:,]++(.*)", re.I | re.DOTALL)
# Only with a colon: "approve after lunch" is no approval.
_APPROVAL = re.compile(r"[\s\u200e\u200f\ufeff]*+(?a:approved?)\s*+:(.*)", re.I | re.DOTALL)
_FOR_ALL = re.compile(r"(approve|reject) all[.!]?")
_HEDGE_WORDS = [*_LISTS["hedges"], *(word for word, verb in _WORDS.items() if verb is Verb.REJECT)]
_HEDGE = re.compile(
    "|".join([*map(re.escape, _LISTS["hedges_anywhere"]), r"n't\b", rf"(?<!\w)(?:{'|'.join(_HEDGE_WORDS)})(?!\w)"]),
    re.I,
)
# A value ends at its closing quote, straight or as phones curl it, or else where the next pair starts.
_PAIR = re.compile(
    r"""(?P<name>[\w.-]++) \s*+ = \s*+
        (?: "(?P<straight>[^"]*+)" | “(?P<curled>[^”]*+)” | (?P<bare>.*?) )
        (?: ,?(?<!\s)\s++(?=[\w.-]++\s*+=) | \Z )""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Reply:
    verb: Verb
    comment: str | None = None
    edits: dict[str, str] | None = None

    @property
    def needs_more(self) -> bool:
        return (self.verb in (Verb.EDIT, Verb.REPLAN) or self.verb.resolves) and not (self.comment or self.edits)


def parse_reply(text: str) -> Reply | None:
    word = _plain(text)
    if word.endswith((".", "!", "。", "！", "।")):
        word = word[:-1].rstrip()
    if word in _WORDS:
        return Reply(_WORDS[word])
    if approval := _APPROVAL.fullmatch(text):
        reason = _plain(approval[1])
        return Reply(Verb.APPROVE, approval[1].strip()) if reason and not _HEDGE.search(reason) else None
    if command := _COMMAND.fullmatch(text):
        return _with_details(Verb(command[1].lower()), command[2])
    return None


def parse_reply_for_all(text: str) -> Reply | None:
    """The words on a batch's buttons."""
    typed = _FOR_ALL.fullmatch(_plain(text))
    return Reply(Verb(typed[1])) if typed else None


def parse_prompted(verb: Verb, text: str) -> Reply:
    """A reply to a prompt, which need not repeat the verb and cannot choose another."""
    reply = parse_reply(text)
    if reply and reply.verb is verb:
        return reply
    return _with_details(verb, text) or Reply(verb)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(_DECORATION.sub("", text).lower().split())).replace("’", "'")


def _with_details(verb: Verb, details: str) -> Reply | None:
    details = details.strip()
    if verb is not Verb.EDIT:
        return Reply(verb, details or None)
    edits: dict[str, str] = {}
    at = 0
    while at < len(details):
        pair = _PAIR.match(details, at)
        if pair is None or pair["name"] in edits:
            return None
        edits[pair["name"]] = pair["straight"] or pair["curled"] or pair["bare"] or ""
        at = pair.end()
    return Reply(verb, edits=edits or None)
