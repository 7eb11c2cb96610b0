"""What was typed in a modal whose card was replaced meanwhile. The same form on the new card starts with it."""

from sayso_gate.features.cards.form_state import FormState
from sayso_gate.model.request import Verb


class Drafts:
    def __init__(self, state: FormState) -> None:
        self._state = state

    async def add(self, user: str, request_id: str, verb: Verb, typed: dict[str, str]) -> None:
        draft = await self.recall(user, request_id, verb) | typed
        await self._state.save(user, _key(user, request_id, verb), draft)

    async def recall(self, user: str, request_id: str, verb: Verb) -> dict[str, str]:
        return await self._state.load(_key(user, request_id, verb), dict[str, str]) or {}

    async def drop(self, user: str, request_id: str, verb: Verb) -> None:
        if await self.recall(user, request_id, verb):
            await self._state.save(user, _key(user, request_id, verb), {})


def _key(user: str, request_id: str, verb: Verb) -> str:
    return f"draft:{request_id}.{verb}:{user}"
