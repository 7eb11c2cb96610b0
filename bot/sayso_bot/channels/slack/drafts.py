"""What was typed in a modal whose card was replaced meanwhile. The same form on the new card starts with it."""

import msgspec

from sayso_gate.features.cards.interactions import Interactions
from sayso_gate.model.request import Verb


class Drafts:
    def __init__(self, interactions: Interactions) -> None:
        self._interactions = interactions

    async def add(self, user: str, request_id: str, verb: Verb, typed: dict[str, str]) -> None:
        draft = await self.recall(user, request_id, verb) | typed
        await self._interactions.keep(user, _key(user, request_id, verb), msgspec.json.encode(draft))

    async def recall(self, user: str, request_id: str, verb: Verb) -> dict[str, str]:
        kept = await self._interactions.recall(_key(user, request_id, verb))
        return msgspec.json.decode(kept, type=dict[str, str]) if kept else {}

    async def drop(self, user: str, request_id: str, verb: Verb) -> None:
        if await self.recall(user, request_id, verb):
            await self._interactions.keep(user, _key(user, request_id, verb), b"{}")


def _key(user: str, request_id: str, verb: Verb) -> str:
    return f"draft:{request_id}.{verb}:{user}"
