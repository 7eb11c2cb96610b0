"""How a card writes a request's names and values."""

import json
import re
from collections.abc import Callable, Container
from typing import Any

from sayso_bot.channels.cards.text import readable, visible, visible_line

# The card's own labels are capitalised, so a name of any other shape than this is quoted.
_PLAIN_NAME = re.compile(r"[a-z_][A-Za-z0-9_.-]*+")
_SAYS_WHAT_RUNS_OR_WHERE = re.compile(
    r"command|cmd|(?<!de)script|shell|arg[sv]|sql|query|path|file|dir|folder|cwd|glob|ur[li]|host|target|\Ato\Z", re.I
)
_READS_AS_ANOTHER_TYPE = re.compile(r"""["\[{]|(?:true|false|null|[-+]?\d[\d,]*+(?:\.\d*+)?(?:e[-+]?\d++)?|)\Z""", re.I)


def shown_name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else visible_line(_as_json(name))


def shown_argument(name: str, value: Any, strict: Container[str] = ()) -> str:
    return shown_value(value, marks_for(name, strict))


def marks_for(name: str, strict: Container[str]) -> Callable[[str], str]:
    """`strict` names the arguments that are a command or a path, whatever they are called."""
    return visible if name in strict or _SAYS_WHAT_RUNS_OR_WHERE.search(name) else readable


def shown_value(value: Any, show: Callable[[str], str] = visible) -> str:
    """A string stands bare, unless it could be taken for something else: `"100"` is not `100`."""
    if not isinstance(value, str):
        return show(_as_json(value))
    return f'"{show(value)}"' if _READS_AS_ANOTHER_TYPE.match(value) else show(value)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
