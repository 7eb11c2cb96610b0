"""Tells a statement that deletes, in SQL or in MongoDB's shell."""

import re

_STRING_OR_COMMENT = re.compile(r"'[^']*+'|--[^\n]*+|/\*.*?(?:\*/|\Z)", re.S)
_DELETES = re.compile(
    r"""\bdelete\s++from\b | (?:\A|;)\s*+truncate\s
      | \bdrop\s++(?:table|database|schema|column|index|view|materialized|user|role|owned|keyspace|partition)\b
      | \.(?:drop|dropDatabase|deleteMany|deleteOne|remove)\(""",
    re.I | re.X,
)


def deletes_data(statements: str) -> bool:
    return _DELETES.search(_STRING_OR_COMMENT.sub(" ", statements)) is not None
