"""Masks a setting of the configuration for the trail."""

import re

from sayso_gate.model.mask import MASK
from sayso_gate.rules.masking.masker import Masker
from sayso_gate.rules.masking.tables import Kind, kind_of

_MEMBER = re.compile(r"""\.\s*(\w+)|\[\s*["']([^"']+)["']\s*\]""")
_TEXT = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_CLAUSE = re.compile(rf"""(?:{_TEXT}|(?!&&|\|\|).)+""", re.DOTALL)
_INDEX_OR_LITERAL = re.compile(rf"(args\s*\[[^\]]*\])|{_TEXT}|\b\d{{3,}}\b")  # shorter numbers are lengths


def masked_setting(text: str, masker: Masker) -> str:
    """Besides what is masked anywhere, the values that a condition compares with a secret argument."""

    def is_secret(name: str) -> bool:
        return kind_of(name) is Kind.PASSWORD or any(name in names for names in masker.secret_args.values())

    def masked(clause: re.Match[str]) -> str:
        if "args" in clause[0] and any(is_secret(dotted or quoted) for dotted, quoted in _MEMBER.findall(clause[0])):
            return _INDEX_OR_LITERAL.sub(lambda found: found[1] or MASK, clause[0])
        return clause[0]

    shown = masker.text(text)
    return _CLAUSE.sub(masked, shown) if "args" in shown else shown
