"""Tells a statement that deletes or overwrites, in SQL or in MongoDB's shell."""

import re

from sayso_gate.model.danger import Danger

_STRING_OR_COMMENT = re.compile(r"'[^']*+'|--[^\n]*+|/\*.*?(?:\*/|\Z)", re.S)
_DELETES = re.compile(
    r"""\bdelete\s++from\b | (?:\A|;)\s*+truncate\s
      | \bdrop\s++(?:table|database|schema|column|index|view|materialized|user|role|owned|keyspace|partition)\b
      | \.(?:drop|dropDatabase|deleteMany|deleteOne|remove)\(""",
    re.I | re.X,
)
_UPDATES = re.compile(r"\bupdate\s++\S{1,200}+\s++(?:(?:as\s++)?\w++\s++)??set\b|\.update(?:Many|One)\(", re.I)


def dangers_in_sql(statements: str) -> set[Danger]:
    code = _STRING_OR_COMMENT.sub(" ", statements)
    signs = {Danger.DELETES_DATA: _DELETES, Danger.CHANGES_DATA: _UPDATES}
    return {danger for danger, sign in signs.items() if sign.search(code)}
