"""What people can do about what the gate has learned. Each control acts for one reviewer or `EVERYONE`, and is audited.

`by_operator` says that the operator, and not the reviewer, made the choice.
"""

import re

from msgspec.structs import replace

from sayso_gate.core import Core
from sayso_gate.errors import Invalid, NotFound
from sayso_gate.learning.lesson import switch_key, topic_key
from sayso_gate.learning.patterns import ALL_SHELL_READERS, Family
from sayso_storage import learning_search, mark_changes
from sayso_storage.learning_records import EVERYONE, Mark, MarkKind
from sayso_storage.records import Event

ID_BYTES = 6
LONGEST_TOOL_NAME = 200

_PATTERN_ID = re.compile(f"[0-9a-f]{{{2 * ID_BYTES}}}")


def id_of(key: bytes) -> str:
    """A pattern's short id."""
    return key[:ID_BYTES].hex()


async def key_of(core: Core, reviewer: str, pattern_id: str) -> bytes:
    """The key of one of the reviewer's patterns."""
    pattern_id = pattern_id.strip().lower()
    if _PATTERN_ID.fullmatch(pattern_id):
        for key in await learning_search.pattern_keys(core.database, reviewer, bytes.fromhex(pattern_id), most=1):
            if id_of(key) == pattern_id:
                return key
    raise _no_such_pattern()


def all_readers_key(core: Core, mark: Mark) -> bytes | None:
    """The key of "every known shell reader" in the same place, if the mark is on a shell reader."""
    if mark.family != Family.SHELL_READER or mark.requester is None or mark.tool is None:
        return None
    return topic_key(core.keys, mark.requester, mark.workspace, mark.tool, ALL_SHELL_READERS)


async def forget(core: Core, reviewer: str, pattern_id: str, *, by_operator: bool = False) -> str:
    """Wipe the reviewer's record and grants on a pattern, and return its name.

    Nothing passes that did not before: what they refused stays locked for others. Forgetting a shell reader also
    forgets "every known shell reader" there, which would otherwise let it through.
    """
    mark = await _newest_mark(core, await key_of(core, reviewer, pattern_id))
    keys = [key for key in (mark.key, all_readers_key(core, mark)) if key]
    event = _event("pattern_forgotten", reviewer, by_operator, mark)
    await mark_changes.forget(core.database, keys, reviewer, event, core.clock.now())
    return mark.name


async def revoke(core: Core, reviewer: str, pattern_id: str, *, by_operator: bool = False) -> str:
    """Take back the reviewer's grants on a pattern, and return its name."""
    key = await key_of(core, reviewer, pattern_id)
    marks = (await core.marks.look_up([key])).get(key, ())
    grants = [mark for mark in marks if mark.kind is MarkKind.GRANTED and reviewer in (mark.reviewer, EVERYONE)]
    if not grants:
        raise NotFound("no_grant", "There is no grant to revoke on this pattern. Forget it to make it ask again.")
    event = _event("grant_revoked", reviewer, by_operator, grants[0])
    await mark_changes.drop_grants(core.database, key, reviewer, event, core.clock.now())
    return grants[0].name


async def keep_asking(core: Core, reviewer: str, key: bytes, *, by_operator: bool = False) -> str:
    """Never let this pattern pass on the reviewer's record or grants. Returns its name."""
    mark = await _newest_mark(core, key)
    place = {"family": mark.family, "tool": mark.tool, "requester": mark.requester, "workspace": mark.workspace}
    wish = replace(_wish(core, reviewer, key), name=mark.name, **place)
    await mark_changes.add_wish(core.database, wish, _event("keep_asking", reviewer, by_operator, wish))
    return mark.name


async def undo_keep_asking(core: Core, reviewer: str, key: bytes, *, by_operator: bool = False) -> str:
    mark = await _newest_mark(core, key)
    event = _event("keep_asking_undone", reviewer, by_operator, mark)
    await mark_changes.drop_wish(core.database, key, reviewer, event, core.clock.now())
    return mark.name


async def set_automatic(
    core: Core, reviewer: str, *, on: bool, tool: str | None = None, by_operator: bool = False
) -> None:
    """Turn automatic approval off or back on: for one tool, or with none, altogether. Decisions are still recorded."""
    if tool is not None and not (0 < len(tool := tool.strip()) <= LONGEST_TOOL_NAME and tool.isprintable()):
        raise Invalid("bad_tool", f"A tool's name is printable text of 1 to {LONGEST_TOOL_NAME} characters.")
    wish = replace(_wish(core, reviewer, switch_key(core.keys, tool)), tool=tool)
    event = _event("automatic_on" if on else "automatic_off", reviewer, by_operator, wish)
    if on:
        await mark_changes.drop_wish(core.database, wish.key, reviewer, event, wish.at)
    else:
        await mark_changes.add_wish(core.database, wish, event)


def _wish(core: Core, reviewer: str, key: bytes) -> Mark:
    return Mark(key=key, kind=MarkKind.KEEP_ASKING, at=core.clock.now(), reviewer=reviewer, name="")


async def _newest_mark(core: Core, key: bytes) -> Mark:
    if marks := (await core.marks.look_up([key])).get(key):
        return marks[-1]
    raise _no_such_pattern()


def _no_such_pattern() -> NotFound:
    return NotFound("no_such_pattern", "There is no such pattern on record. It may have been forgotten or erased.")


def _event(kind: str, reviewer: str, by_operator: bool, mark: Mark) -> Event:
    facts = {
        "reviewer": reviewer,
        "by_operator": by_operator,
        "pattern": mark.name,
        "tool": mark.tool,
        "requester": mark.requester,
    }
    return Event(kind=kind, request_id=None, content={name: fact for name, fact in facts.items() if fact})
