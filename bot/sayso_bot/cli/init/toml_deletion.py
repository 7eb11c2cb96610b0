"""Deletes a key from a TOML document, however it is written, and keeps the comments around it."""

from collections.abc import Sequence

import tomlkit
from tomlkit.container import Container
from tomlkit.items import InlineTable, Item, Table, Whitespace


def without(document: tomlkit.TOMLDocument, place: Sequence[str]) -> tomlkit.TOMLDocument:
    """`document` is used up."""
    _blank_out(document, place)
    return tomlkit.parse(document.as_string())


def _blank_out(container: Container, place: Sequence[str]) -> None:
    """tomlkit's own deletion would take along the comment above the next table, which it files under this one."""
    name, *rest = place
    for index, (key, item) in enumerate(container.body):  # dotted keys give one name several entries
        if key is None or key.key != name:
            continue
        if not rest:
            container.body[index] = None, Whitespace(_trailing_comments(item))
        elif isinstance(item, InlineTable):
            del item[rest[0]]
        elif isinstance(item, Table):
            _blank_out(item.value, rest)


def _trailing_comments(item: Item) -> str:
    lines = ""
    for key, inner in item.value.body if isinstance(item, Table) else ():
        lines = lines + inner.as_string() if key is None else _trailing_comments(inner)
    return lines.lstrip("\n")
