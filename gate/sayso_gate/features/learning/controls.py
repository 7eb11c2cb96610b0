"""What people can do about what the gate has learned. Each control acts for one reviewer or `EVERYONE`, and is audited.

`by_operator` says that the operator, and not the reviewer, made the choice.
"""

import re

from msgspec.structs import replace

from sayso_gate.engine.clock import Clock
from sayso_gate.model.change import Event
from sayso_gate.model.errors import Invalid, NotFound
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EVERYONE, EntryKind, PatternEntry
from sayso_gate.rules.learning.matching import pattern_key, switch_key
from sayso_gate.rules.learning.patterns import ALL_SHELL_READERS, Family
from sayso_storage import learning
from sayso_storage.db.database import Database
from sayso_storage.learning import EntryStore

ID_BYTES = 6
LONGEST_TOOL_NAME = 200

_PATTERN_ID = re.compile(f"[0-9a-f]{{{2 * ID_BYTES}}}")


def id_of(key: bytes) -> str:
    """A pattern's short id."""
    return key[:ID_BYTES].hex()


class PatternControls:
    def __init__(self, database: Database, entries: EntryStore, keys: Keys, clock: Clock) -> None:
        self._database = database
        self._entries = entries
        self._keys = keys
        self._clock = clock

    async def key_of(self, reviewer: str, pattern_id: str) -> bytes:
        """The key of one of the reviewer's patterns."""
        pattern_id = pattern_id.strip().lower()
        if _PATTERN_ID.fullmatch(pattern_id):
            for key in await learning.pattern_keys(self._database, reviewer, bytes.fromhex(pattern_id), most=1):
                if id_of(key) == pattern_id:
                    return key
        raise _no_such_pattern()

    async def forget(self, reviewer: str, pattern_id: str, *, by_operator: bool = False) -> str:
        """Wipe the reviewer's record and grants on a pattern, and return its name.

        Nothing passes that did not before: what they refused stays locked for others. Forgetting a shell reader also
        forgets "every known shell reader" there, which would otherwise let it through.
        """
        entry = await self._newest_entry(await self.key_of(reviewer, pattern_id))
        keys = [key for key in (entry.key, all_readers_key(self._keys, entry)) if key]
        event = _event("pattern_forgotten", reviewer, by_operator, entry)
        await learning.forget(self._database, keys, reviewer, event, self._clock.now())
        return entry.name

    async def revoke(self, reviewer: str, pattern_id: str, *, by_operator: bool = False) -> str:
        """Take back the reviewer's grants on a pattern, and return its name."""
        key = await self.key_of(reviewer, pattern_id)
        entries = (await self._entries.look_up([key])).get(key, ())
        grants = [
            entry for entry in entries if entry.kind is EntryKind.GRANTED and reviewer in (entry.reviewer, EVERYONE)
        ]
        if not grants:
            raise NotFound("no_grant", "There is no grant to revoke on this pattern. Forget it to make it ask again.")
        event = _event("grant_revoked", reviewer, by_operator, grants[0])
        await learning.drop_grants(self._database, key, reviewer, event, self._clock.now())
        return grants[0].name

    async def keep_asking(self, reviewer: str, key: bytes, *, by_operator: bool = False) -> str:
        """Never let this pattern pass on the reviewer's record or grants. Returns its name."""
        entry = await self._newest_entry(key)
        place = {"family": entry.family, "tool": entry.tool, "requester": entry.requester, "workspace": entry.workspace}
        opt_out = replace(self._opt_out(reviewer, key), name=entry.name, **place)
        await learning.add_opt_out(self._database, opt_out, _event("keep_asking", reviewer, by_operator, opt_out))
        return entry.name

    async def undo_keep_asking(self, reviewer: str, key: bytes, *, by_operator: bool = False) -> str:
        entry = await self._newest_entry(key)
        event = _event("keep_asking_undone", reviewer, by_operator, entry)
        await learning.drop_opt_out(self._database, key, reviewer, event, self._clock.now())
        return entry.name

    async def set_automatic(
        self, reviewer: str, *, on: bool, tool: str | None = None, by_operator: bool = False
    ) -> None:
        """Switch automatic approval, for one tool or with none altogether. Decisions are still recorded."""
        if tool is not None and not (0 < len(tool := tool.strip()) <= LONGEST_TOOL_NAME and tool.isprintable()):
            raise Invalid("bad_tool", f"A tool's name is printable text of 1 to {LONGEST_TOOL_NAME} characters.")
        opt_out = replace(self._opt_out(reviewer, switch_key(self._keys, tool)), tool=tool)
        event = _event("automatic_on" if on else "automatic_off", reviewer, by_operator, opt_out)
        if on:
            await learning.drop_opt_out(self._database, opt_out.key, reviewer, event, opt_out.at)
        else:
            await learning.add_opt_out(self._database, opt_out, event)

    def _opt_out(self, reviewer: str, key: bytes) -> PatternEntry:
        return PatternEntry(key=key, kind=EntryKind.KEEP_ASKING, at=self._clock.now(), reviewer=reviewer, name="")

    async def _newest_entry(self, key: bytes) -> PatternEntry:
        if entries := (await self._entries.look_up([key])).get(key):
            return entries[-1]
        raise _no_such_pattern()


def all_readers_key(keys: Keys, entry: PatternEntry) -> bytes | None:
    """The key of "every known shell reader" in the same place, if the entry is on a shell reader."""
    if entry.family != Family.SHELL_READER or entry.requester is None or entry.tool is None:
        return None
    return pattern_key(keys, entry.requester, entry.workspace, entry.tool, ALL_SHELL_READERS)


def _no_such_pattern() -> NotFound:
    return NotFound("no_such_pattern", "There is no such pattern on record. It may have been forgotten or erased.")


def _event(kind: str, reviewer: str, by_operator: bool, entry: PatternEntry) -> Event:
    facts = {
        "reviewer": reviewer,
        "by_operator": by_operator,
        "pattern": entry.name,
        "tool": entry.tool,
        "requester": entry.requester,
    }
    return Event(kind=kind, request_id=None, content={name: fact for name, fact in facts.items() if fact})
