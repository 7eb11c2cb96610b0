"""Finds card numbers and IBANs that no name marks, by their form and their check digits.

Every pattern is bounded, which keeps the time linear on hostile text.

A number that says what is acted on is left in sight: under a name such as `to` or `order_id`, in a path, in a query's
`WHERE`, after a word such as `order`, or in a column of ids.
"""

import re
from collections.abc import Iterable, Iterator
from string import ascii_uppercase

from sayso_gate.rules.masking.effects import harmless
from sayso_gate.rules.masking.structure import Role
from sayso_gate.rules.masking.tables import ACCOUNT_HINT, IBAN_LENGTHS, ISSUED, names_record, names_subject
from sayso_gate.rules.masking.values import Span, last_four_start

_ALONE = r"(?<!\w)(?<!\w[.-])"  # no part of a longer name, and no fraction
# Both only look ahead, because a number may start inside a candidate that fails its check.
_CARD = re.compile(
    rf"{_ALONE}(?=([2-6]\d{{3}}(?:\d{{9,15}}|(?:[ \xa0-]\d{{4,6}}){{2}}(?:[ \xa0-]\d{{1,4}}){{0,2}})))", re.A
)
_IBAN = re.compile(rf"{_ALONE}(?=(([A-Z]{{2}})\d\d(?:[ \xa0-]?[A-Z\d]){{11,30}}))", re.A | re.I)
_GROUP = re.compile(r"\w++", re.A)
_GOES_ON = re.compile(r"\w|[.-]\d", re.A)
_LABEL = re.compile(r"""(?<![\w-])([\w-]++)(?: number| no\.)?[\\"' ]*+([:=#]?)[\\"' \[]*+\Z""")
_LABEL_WITHIN = 40  # characters
_CONDITION = re.compile(r"\bwhere\s", re.I)
_DELIMITER = re.compile(r"[,;\t|]")
_DOUBLED = str.maketrans("0123456789", "0246813579")
_LETTER_VALUES = {ord(letter): str(value) for value, letter in enumerate(ascii_uppercase, 10)}


def accounts_in(text: str, role: Role) -> list[Span]:
    """What to mask of each number, unless it says what is acted on."""
    if not ACCOUNT_HINT.search(text):
        return []
    cards, ibans = list(_outside_id_columns(_cards(text), text)), list(_ibans(text))
    if role.is_subject and not role.is_script:  # a payee or an id, though a sentence about one may quote a card
        cards, ibans = [span for span in cards if span[1] - span[0] < len(text.strip())], []
    condition = _CONDITION.search(text) if role.is_script else None
    limit = condition.start() if condition else len(text)
    spans = [span for span in cards + ibans if span[0] < limit and not _is_labelled(text, span[0], role)]
    return [(start, start + last_four_start(text[start:end])) for start, end in harmless(spans, text, role)]


def _cards(text: str) -> Iterator[Span]:
    done = 0
    for candidate in _CARD.finditer(text):
        if candidate.start() < done:
            continue
        for digits, end in _readings(candidate):
            if ISSUED.fullmatch(digits) and _passes_luhn(digits) and not _GOES_ON.match(text, end):
                yield candidate.start(), end
                done = end
                break


def _ibans(text: str) -> Iterator[Span]:
    for candidate in _IBAN.finditer(text):
        if length := IBAN_LENGTHS.get(candidate[2].upper()):
            for iban, end in _readings(candidate):
                if len(iban) == length and _passes_mod_97(iban) and not _GOES_ON.match(text, end):
                    yield candidate.start(), end


def _readings(candidate: re.Match[str]) -> Iterator[tuple[str, int]]:
    """The characters up to the end of each group: the last groups may be an expiry date or the next word."""
    characters = ""
    for group in _GROUP.finditer(candidate.string, *candidate.span(1)):
        characters += group[0]
        yield characters, group.end()


def _passes_luhn(digits: str) -> bool:
    return sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0


def _passes_mod_97(iban: str) -> bool:
    return int((iban[4:] + iban[:4]).upper().translate(_LETTER_VALUES)) % 97 == 1


def _is_labelled(text: str, start: int, role: Role) -> bool:
    """Whether it follows `order #` or, in what takes effect, `to=`."""
    label = _LABEL.search(text, max(start - _LABEL_WITHIN, 0), start)
    if not label:
        return False
    return names_record(label[1]) or (not role.is_prose and label[2] != "" and names_subject(label[1]))


def _outside_id_columns(spans: Iterable[Span], text: str) -> Iterator[Span]:
    """One long id in ten passes Luhn's check, so a table's heading has the last word."""
    heading, newline, _ = text.partition("\n")
    if not newline or not (delimiter := _DELIMITER.search(heading)):
        yield from spans
        return
    names, column, position = heading.split(delimiter[0]), 0, 0
    for start, end in spans:
        if (line := text.rfind("\n", position, start)) >= 0:
            column, position = 0, line
        column, position = column + text.count(delimiter[0], position, start), start
        if start < len(heading) or column >= len(names) or not names_record(names[column]):
            yield start, end
