"""What a reviewer has typed into a request's form. Every page that answers the form without acting on it shows this.

`static/forms.js` keeps the same fields in the browser, for a reload and for a gate that cannot be reached.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Self

from sayso_gate.model.view import RequestView
from sayso_gate.rules.edits import as_typed

_ARGUMENT, _OFFERED = "arg:", "offered:"  # each followed by the argument's name


@dataclass(frozen=True)
class Draft:
    comment: str = ""
    edits: Mapping[str, str] = field(default_factory=dict)  # only the arguments that were typed over

    @classmethod
    def of(cls, form: Mapping[str, str]) -> Self:
        """The form says what it offered, so an untouched field never undoes what a colleague has edited since."""
        texts = {name.removeprefix(_ARGUMENT): text for name, text in form.items() if name.startswith(_ARGUMENT)}
        edits = {name: text for name, text in texts.items() if fingerprint(text) != form.get(_OFFERED + name)}
        return cls(form.get("comment", ""), {} if "undo" in form else edits)

    def __bool__(self) -> bool:
        return bool(self.comment.strip() or self.edits)

    def fields(self) -> dict[str, str]:
        """A form that carries this draft on."""
        return {"comment": self.comment} | {_ARGUMENT + name: text for name, text in self.edits.items()}


def fingerprint(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def editable_texts(view: RequestView) -> dict[str, str]:
    """Each editable argument as a browser would send it back untouched: a text field keeps neither CR nor NUL."""
    args = view.action["args"] if view.action else {}
    return {
        name: re.sub(r"\r\n?", "\n", as_typed(args[name])).replace("\0", "\ufffd")
        for name in view.editable
        if name in args
    }
