"""How a card writes a request's names and values."""

import json
import re
from typing import Any

from sayso_bot.channels.cards.text import visible, visible_line

# The card's own labels are capitalised, so a name of any other shape than this is quoted.
_PLAIN_NAME = re.compile(r"[a-z_][A-Za-z0-9_.-]*+")
_READS_AS_ANOTHER_TYPE = re.compile(r"""["\[{]|(?:true|false|null|[-+]?\d[\d,]*+(?:\.\d*+)?(?:e[-+]?\d++)?|)\Z""", re.I)


def shown_name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else visible_line(_as_json(name))


def shown_value(value: Any) -> str:
    """A string stands bare, unless it could be taken for something else: `"100"` is not `100`."""
    if not isinstance(value, str):
        return visible(_as_json(value))
    return f'"{visible(value)}"' if _READS_AS_ANOTHER_TYPE.match(value) else visible(value)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
