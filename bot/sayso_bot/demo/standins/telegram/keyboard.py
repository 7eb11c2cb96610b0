"""What Telegram's apps make of a person's keystrokes."""

import re

from sayso_bot.demo.standins.telegram.rules import Json

_REPLACED = {"--": "—", "<<": "«", ">>": "»"}
_STYLES = {"```": "pre", "`": "code", "**": "bold", "__": "italic", "~~": "strikethrough", "||": "spoiler"}
_MARKED = re.compile(f"({'|'.join(map(re.escape, _STYLES))})(.+?)\\1", re.DOTALL)


def as_sent(typed: str, *, pasted: bool = False) -> Json:
    """A message's text and entities. Signs are replaced only as they are typed; marks are read when it is sent."""
    if not pasted:
        for keys, sign in _REPLACED.items():
            typed = typed.replace(keys, sign)
    text, entities, done = "", [], 0
    for marked in _MARKED.finditer(typed):
        text += typed[done : marked.start()]
        entities.append({"type": _STYLES[marked[1]], "offset": _units(text), "length": _units(marked[2])})
        text, done = text + marked[2], marked.end()
    return {"text": text + typed[done:]} | ({"entities": entities} if entities else {})


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
