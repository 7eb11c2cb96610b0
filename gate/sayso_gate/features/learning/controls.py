"""What people can do about what the gate has learned. Each control acts for one reviewer or `EVERYONE`, and is audited.

`by_operator` says that the operator, and not the reviewer, made the choice.
"""

import re

from msgspec.structs import replace

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.features.learning.outcome import Changed
from sayso_gate.features.learning.recall import Recall
from sayso_gate.model.change import Event
from sayso_gate.model.errors import Invalid, NotFound
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EVERYONE, ID_BYTES, EntryKind, PatternEntry, id_of
from sayso_gate.rules.learning.matching import switch_key
from sayso_gate.rules.learning.names import command_names, is_shell_reader, meant_by
from sayso_gate.rules.learning.recorded import RecordedPattern, may_allow
from sayso_storage import learning
from sayso_storage.db.database import Database

LONGEST_TOOL_NAME = 200

_PATTERN_ID = re.compile(f"[0-9a-f]{{{2 * ID_BYTES}}}")


class PatternControls:
    def __init__(self, database: Database, rights: Rights, recall: Recall, keys: Keys, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._recall = recall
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

    async def forget(self, reviewer: str, pattern_id: str, *, by_operator: bool = False) -> Changed:
        """Wipe the reviewer's record and grants on a pattern.

        Nothing passes that did not before: what they refused stays locked for others. Forgetting a shell reader also
        forgets "every known shell reader" there, which would otherwise let it through, and that forgets each reader.
        """
        pattern = await self._pattern(await self.key_of(reviewer, pattern_id))
        parts = await self._recall.with_parts(pattern)
        event = _event("pattern_forgotten", reviewer, by_operator, pattern.entry)
        return await self._wipe(reviewer, pattern, parts, event)

    async def revoke(
        self, reviewer: str, pattern_id: str, grant_id: str | None = None, *, by_operator: bool = False
    ) -> Changed:
        """Take back one of the reviewer's grants on a pattern, or all.

        With the last one goes their record too, if that would let it pass instead.
        """
        pattern = await self._pattern(await self.key_of(reviewer, pattern_id))
        key, entries, now = pattern.entry.key, await self._recall.entries_for([pattern]), self._clock.now()
        granted = (entry for entry in entries.get(key, ()) if entry.kind is EntryKind.GRANTED)
        grants = {grant.id: grant for grant in granted if reviewer in (grant.reviewer, EVERYONE)}
        if not grants:
            raise NotFound("no_grant", "There is no grant to revoke on this pattern. Forget it to make it ask again.")
        event = _event("grant_revoked", reviewer, by_operator, pattern.entry)
        if grant_id is not None:
            if not (chosen := grants.pop(grant_id.strip().lower(), None)):
                raise NotFound("no_grant", "There is no such grant on this pattern. It may have been revoked already.")
            if any(pattern.is_in_force(other, entries, now) for other in grants.values()):
                await learning.drop_grant(self._database, chosen, event, now)
                return await self._changed(pattern, [pattern])
            reviewer = chosen.reviewer
        whose = list(self._rights.config.reviewers) if reviewer == EVERYONE else [reviewer]
        if await self._recall.has_earned(pattern, whose):
            return await self._wipe(reviewer, pattern, [pattern], event)
        await learning.drop_grants(self._database, key, reviewer, event, now)
        return await self._changed(pattern, [pattern])

    async def keep_asking(self, reviewer: str, key: bytes, *, by_operator: bool = False) -> Changed:
        """Never let this pattern pass on the reviewer's record or grants."""
        pattern = await self._pattern(key)
        entry = pattern.entry
        place = {"family": entry.family, "tool": entry.tool, "requester": entry.requester, "workspace": entry.workspace}
        opt_out = replace(self._opt_out(reviewer, key), name=entry.name, **place)
        await learning.add_opt_out(self._database, opt_out, _event("keep_asking", reviewer, by_operator, opt_out))
        return await self._changed(pattern, await self._recall.with_parts(pattern))

    async def undo_keep_asking(self, reviewer: str, key: bytes, *, by_operator: bool = False) -> Changed:
        entry = (await self._pattern(key)).entry
        event = _event("keep_asking_undone", reviewer, by_operator, entry)
        await learning.drop_opt_out(self._database, key, reviewer, event, self._clock.now())
        return Changed(entry.name)

    async def set_automatic(
        self, reviewer: str, *, on: bool, tool: str | None = None, by_operator: bool = False
    ) -> Changed:
        """Switch learned approval, for one tool or pattern or with none altogether. Decisions are still recorded."""
        names = [] if tool is None else await self._meant_by(reviewer, tool.strip(), on=on)
        switched: list[str | None] = [*names] or [None]
        for name in switched:
            opt_out = replace(self._opt_out(reviewer, switch_key(self._keys, name)), tool=name)
            event = _event("automatic_on" if on else "automatic_off", reviewer, by_operator, opt_out)
            if on:
                await learning.drop_opt_out(self._database, opt_out.key, reviewer, event, opt_out.at)
            else:
                await learning.add_opt_out(self._database, opt_out, event)
        if on:
            return Changed(", ".join(names))
        keys = {switch_key(self._keys, name) for name in switched}
        colleagues = [] if reviewer == EVERYONE else sorted(self._rights.config.reviewers.keys() - {reviewer})
        readers = [name for name in names if is_shell_reader(name)]
        passes_on = [colleague for colleague in colleagues if await self._unlocks_any(colleague, keys, readers)]
        return Changed(", ".join(names), tuple(passes_on), any(map(self._policy_may_allow, names)))

    async def _unlocks_any(self, reviewer: str, switch_keys: set[bytes], readers: list[str]) -> bool:
        """Whether their record or grant lets a pattern pass that these switches are about, or an unused reader."""
        async for batch in self._recall.batches(reviewer):
            bound = [pattern for pattern in batch if switch_keys.intersection(pattern.matched.switch_keys)]
            unused = [pattern.reader(name) for pattern in batch if pattern.is_all_readers for name in readers]
            if reviewer in await self._recall.passes_on([*bound, *unused]):
                return True
        return False

    async def _meant_by(self, reviewer: str, typed: str, *, on: bool) -> list[str]:
        if not (0 < len(typed) <= LONGEST_TOOL_NAME and typed.isprintable()):
            raise Invalid("bad_tool", f"A tool's name is printable text of 1 to {LONGEST_TOOL_NAME} characters.")
        # A switch can be undone though its tool is long gone.
        recorded = {entry.tool or "" for entry in await learning.switches(self._database, reviewer)} if on else set()
        if typed in (names := meant_by(typed, self._rights.config, recorded)):
            return names
        async for batch in self._recall.batches():
            recorded.update(name for one in batch for name in (one.entry.tool or "", *one.scoped.pattern.switch_names))
        if names := meant_by(typed, self._rights.config, recorded):
            return names
        raise Invalid(
            "unknown_tool",
            "Nothing was changed: no declared tool, learnable command or pattern on record has this name. "
            "Give the name on a card, without its arguments, such as write_file or git status.",
        )

    def _policy_may_allow(self, name: str) -> bool:
        config = self._rights.config
        if name in config.all_tools or name not in command_names(config):
            return may_allow(config, name)
        return any(
            may_allow(config, shell, command=name) for shell, tool in config.all_tools.items() if tool.command_arg
        )

    async def _wipe(
        self, reviewer: str, pattern: RecordedPattern, parts: list[RecordedPattern], event: Event
    ) -> Changed:
        shortcut = pattern.matched.all_readers
        all_readers = await self._recall.patterns([shortcut.key] if shortcut else [])
        passed = await self._recall.passes_on(all_readers)
        await learning.forget(self._database, _counted_keys([pattern, *parts]), reviewer, event, self._clock.now())
        others_ask = bool(passed) and not await self._recall.passes_on(all_readers)
        return replace(await self._changed(pattern, parts), other_readers_ask=others_ask)

    async def _changed(self, pattern: RecordedPattern, parts: list[RecordedPattern]) -> Changed:
        allowed = may_allow(self._rights.config, pattern.matched.tool, pattern.matched.requester, pattern.command)
        return Changed(pattern.entry.name, tuple(sorted(await self._recall.passes_on(parts))), allowed)

    def _opt_out(self, reviewer: str, key: bytes) -> PatternEntry:
        return PatternEntry(key=key, kind=EntryKind.KEEP_ASKING, at=self._clock.now(), reviewer=reviewer, name="")

    async def _pattern(self, key: bytes) -> RecordedPattern:
        if found := await self._recall.patterns([key]):
            return found[0]
        raise _no_such_pattern()


def _counted_keys(patterns: list[RecordedPattern]) -> list[bytes]:
    return list({scoped.key for pattern in patterns for scoped in pattern.matched.counted})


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
