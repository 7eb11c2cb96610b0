"""What can be told about a CEL condition from its text."""

import ast
import re
import warnings
from functools import lru_cache

STRING = r"""r?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""


@lru_cache(maxsize=1024)
def strings_in(source: str) -> tuple[str, ...]:
    """The values of its string literals. Raises `ValueError` for one that Python would read otherwise than CEL."""
    with warnings.catch_warnings(action="error"):
        try:
            return tuple(ast.literal_eval(literal) for literal in re.findall(STRING, source))
        except SyntaxError as error:
            raise ValueError(error.msg) from None


def variables_in(source: str) -> set[str]:
    """The names that stand outside strings and after no dot."""
    return set(re.findall(r"(?<![\w.])[a-z_]\w*", re.sub(STRING, "", source)))


def arguments_in(source: str) -> set[str]:
    """The names that it reads as `args.NAME`."""
    return set(re.findall(r"(?<![\w.])args\.(\w+)\b(?!\s*\()", re.sub(STRING, "", source)))
