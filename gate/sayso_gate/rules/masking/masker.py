"""Hides the secrets in a request from those who review it, and hides nothing else.

What the operator vouches for, the gate's own secrets and `secret_args`, is masked wherever it stands. Every other mask
is a guess: a value in a secret's place (places.py, structure.py) that passes for a secret (values.py).
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from types import MappingProxyType
from typing import Any

import msgspec

from sayso_gate.model.action import Action
from sayso_gate.model.json import Json
from sayso_gate.model.mask import MASK
from sayso_gate.model.request import Contents
from sayso_gate.rules.masking.accounts import accounts_in
from sayso_gate.rules.masking.effects import harmless, variables_acted_on
from sayso_gate.rules.masking.fields import cookies_in, named_in_sentences
from sayso_gate.rules.masking.places import places_in
from sayso_gate.rules.masking.repeats import Repeats, occurrences
from sayso_gate.rules.masking.structure import ANY, PROSE, REMARK, Role, Walk
from sayso_gate.rules.masking.tables import ACCOUNT_HINT, Kind, may_hold_secret
from sayso_gate.rules.masking.values import NEXT_SETTING, SCHEME, Place, Span, hidden_part, is_inert, is_words, spreads

_LITERAL_BRACKET = "⟦U+27E6⟧"  # stands for a requester's own ⟦, so that only the gate can write a mask
_SHORTEST_OWN_SECRET = 8  # a shorter one would also match ordinary words
_SHORTEST_REPEAT = 3
_QUICKLY_SURVEYED = 8192  # characters
_MOST_ARGS = 200

_VARIABLE = re.compile(r"(?:\$\{?|\bprintenv |%(?=\w++%))([A-Za-z_]\w*+)")
# In PHP, Perl or PowerShell, a variable that is set, or that is a later argument of a call.
_SET_OR_PASSED = re.compile(r"""(?m:^)[ \t+-]*+(?:my )?(\$)\w++ *+= *+["']|, ?(\$)\w++(?=,|\);)""")
_LIKE_A_PASSWORD = re.compile(r"\S{8,}+(?<=\d)")  # though made of words, as `Summer-24` is
_EVALUATES = re.compile(r"\beval\b|\$\{!")


class Masker:
    """`secret_args` maps a tool to the arguments that the operator declared secret."""

    def __init__(
        self, own_secrets: Iterable[str], secret_args: Mapping[str, Collection[str]] = MappingProxyType({})
    ) -> None:
        self.own = tuple({secret for secret in own_secrets if len(secret) >= _SHORTEST_OWN_SECRET})
        self.secret_args = dict(secret_args)
        # `suspects` also reads JSON, where a secret's quotes and backslashes are escaped.
        self._hints = ("⟦", *{spelling for secret in self.own for spelling in (secret, as_json(secret)[1:-1])})

    def suspects(self, text: str) -> bool:
        """The quick check: if False, the text holds nothing to mask."""
        return self.is_sure_of(text) or may_hold_secret(text) or bool(ACCOUNT_HINT.search(text))

    def is_sure_of(self, text: str) -> bool:
        """Whether it holds what is hidden without a guess: a secret of the gate's own, or the bracket of a mask."""
        return any(map(text.__contains__, self._hints))

    def text(self, text: str, about: Contents | None = None) -> str:
        """A text outside a request's contents. It may repeat a secret of the request that it is `about`."""
        return self._apart(text, ANY, about)

    def remark(self, text: str, about: Contents | None = None) -> str:
        """A comment or a note: its words are the message, so only what is no word is masked."""
        return self._apart(text, REMARK, about)

    def action(self, action: Json) -> Json:
        """An action that stands alone."""
        survey = Survey(self)
        survey.action(action)
        return survey.masks().action(action)

    def _apart(self, text: str, role: Role, about: Contents | None) -> str:
        if not (text and (about or self.suspects(text))):
            return text
        action = about.action.once(_shortened) if about else None
        prose = [it[:_QUICKLY_SURVEYED] for it in msgspec.structs.astuple(about.texts) if it] if about else []
        if not self.suspects(as_json([text, action, prose])) and not (action and self.secret_args.get(action["tool"])):
            return text
        survey = Survey(self)
        if action:
            survey.action(action)
        for part in prose:
            survey.text(part, PROSE)
        survey.text(text, role)
        return survey.masks().text(text, role)


class Survey:
    """The first of two passes over a request: one part may repeat a secret of another, or run it as a variable."""

    def __init__(self, masker: Masker, *, guesses: bool = True) -> None:
        self._masker, self._guesses = masker, guesses
        self._places: dict[tuple[str, Role], list[Place]] = {}
        self._declared: list[str] = []
        self._expanded: set[str] = set()  # variables that are used other than as a secret
        self._evaluates = False
        self._walk = Walk(self.text, self._declare)

    def action(self, action: Json) -> None:
        self._walk.action(action, self._masker.secret_args.get(action["tool"], ()))

    def files(self, files: dict[str, str]) -> None:
        self._walk.files(files)

    def text(self, text: str, role: Role) -> str:
        if self._guesses and (role.kind or len(text) > _SHORTEST_REPEAT) and (text, role) not in self._places:
            places = self._places[text, role] = _places(text, role)
            if not role.is_prose and "(" in text:
                self._expanded.update(variables_acted_on(text))
            if not role.is_prose and ("$" in text or "%" in text or "printenv" in text):
                self._expanded.update(_expanded(text, places, role))
                self._evaluates |= role.is_script is not False and _EVALUATES.search(text) is not None
        return text

    def masks(self, *, guesses: bool = True) -> "Masks":
        spans: dict[tuple[str, Role], list[Span]] = {}
        everywhere, in_prose, in_remarks = [], [], []
        for (text, role), places in self._places.items() if guesses else ():
            if accounts := accounts_in(text, role):
                spans[text, role] = accounts
            for place in places:
                if span := self._hidden(place, role):
                    spans.setdefault((text, role), []).append(span)
                    secret = text[slice(*span)] if place.kind is Kind.ACCOUNT else place.value
                    if spreads(place):
                        everywhere.append(secret)
                    elif len(secret) >= 6 and (secret.count(" ") > 1 or not is_words(secret)):
                        in_prose.append(secret)
                    elif place.kind is Kind.PASSWORD and not secret.replace(" ", "").isalpha():
                        in_remarks.append(secret)
        return Masks(self._masker, spans, self._declared, everywhere, in_prose, in_remarks)

    def _hidden(self, place: Place, role: Role) -> Span | None:
        if place.name in self._expanded:
            return None
        is_message = role.is_remark and not _LIKE_A_PASSWORD.fullmatch(place.value)
        keeps_words = is_message or (self._evaluates and place.name.isidentifier())
        return None if keeps_words and place.kind is Kind.PASSWORD and is_words(place.value) else hidden_part(place)

    def _declare(self, value: Any) -> None:
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self._declare(item)
        elif value is not None and not isinstance(value, bool):
            # A diff shows a value line by line, and the first and last may be parts of longer lines.
            lines = [line.strip() for line in str(value).strip().splitlines()]
            self._declared += (line for line in (*lines[-1:], *lines) if len(line) >= _SHORTEST_REPEAT)


class Masks:
    """The second pass, which writes the masks."""

    def __init__(
        self,
        masker: Masker,
        spans: Mapping[tuple[str, Role], list[Span]],
        declared: list[str],
        everywhere: list[str],
        in_prose: list[str],
        in_remarks: list[str],
    ) -> None:
        self._masker, self._spans = masker, spans
        self._declared, self._everywhere, self._in_prose = Repeats(declared), Repeats(everywhere), Repeats(in_prose)
        self._in_remarks = Repeats(in_remarks)
        self._walk = Walk(self.text, lambda _: MASK)
        self.has_guesses = bool(spans)

    def action(self, action: Json) -> Json:
        return self._walk.action(action, self._masker.secret_args.get(action["tool"], ()))

    def files(self, files: dict[str, str]) -> dict[str, str]:
        return self._walk.files(files)

    def text(self, text: str, role: Role) -> str:
        spans = list(self._spans.get((text, role), ()))
        if len(text) >= _SHORTEST_REPEAT:
            spans += self._repeats(text, role)
        return _with_masks(text, spans) if spans or "⟦" in text else text

    def _repeats(self, text: str, role: Role) -> Iterator[Span]:
        for secret in self._masker.own:
            if secret in text:
                yield from occurrences(secret, text)
        if self._declared:
            yield from (span for span in self._declared.spans(text) if _may_repeat(text[slice(*span)], role))
        if self._everywhere:
            yield from harmless(self._everywhere.spans(text), text, role)
        if role.is_prose:
            yield from self._in_prose.spans(text)
        if role.is_remark:
            yield from self._in_remarks.spans(text)


def _shortened(action: Action) -> Json:
    """With as many arguments as can be surveyed without holding up the event loop."""
    args, room = {}, _QUICKLY_SURVEYED
    for name, value in islice(action.args.items(), _MOST_ARGS):
        if (size := len(name) + len(as_json(value))) <= room:
            args[name], room = value, room - size
    return {"tool": action.tool, "args": args, "target": (action.target or "")[:room]}


def _with_masks(text: str, spans: Iterable[Span]) -> str:
    return MASK.join(part.replace("⟦", _LITERAL_BRACKET) for part in around(text, spans))


def around(text: str, spans: Iterable[Span]) -> list[str]:
    """What is left of a text before, between and after some stretches, which may overlap."""
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    return [*kept, text[position:]]


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _places(text: str, role: Role) -> list[Place]:
    places = places_in(text, is_script=role.is_script) if may_hold_secret(text) else []
    if role.is_prose:
        places += named_in_sentences(text)
    if role.kind is None:
        return places
    if "cookie" in role.name.lower() and (cookies := list(cookies_in(text, 0))):
        return places + cookies
    scheme = SCHEME.match(text, role.offset)
    start, end = scheme.end() if scheme else role.offset, len(text.rstrip("\r\n"))
    if role.offset and role.name and (following := NEXT_SETTING.search(text, start)):
        end = following.start()
    return [*places, Place(start, end, text[start:end], role.kind, role.name)]


def _expanded(text: str, places: list[Place], role: Role) -> set[str]:
    """The variables whose values take effect: all but those that are only handed on as secrets."""
    uses = [(match.start(), match[1]) for match in _VARIABLE.finditer(text)]
    used = {name for _, name in uses}
    handed_on = {place.start for place in places if place.name not in used}
    if not role.is_script:
        handed_on.update(match.start(match.lastindex or 0) for match in _SET_OR_PASSED.finditer(text))
    return {name for start, name in uses if start not in handed_on}


def _may_repeat(declared: str, role: Role) -> bool:
    """The requester chooses a declared value too, and could choose its tool's name or a piece of its command."""
    return not is_words(declared) if role.is_name else not role.is_script or is_inert(declared)
