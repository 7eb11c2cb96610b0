"""The options that a reviewer has switched on and not yet sent. Each reviewer has their own, across restarts."""

from sayso_gate.features.cards.form_state import FormState
from sayso_gate.model.question import Question


class Picks:
    """An option is on after an odd number of taps. Their ids are kept, since Telegram may deliver a tap twice."""

    def __init__(self, state: FormState) -> None:
        self._state = state

    async def toggle(self, user: str, question_id: str, option: int, tap_id: str) -> None:
        key = _key(user, question_id, option)
        await self._state.save(user, key, await self._taps(key) | {tap_id})

    async def of(self, user: str, question_id: str, question: Question) -> list[int]:
        options = question.options if question.multiple else ()
        return [at for at in range(len(options)) if len(await self._taps(_key(user, question_id, at))) % 2]

    async def _taps(self, key: str) -> set[str]:
        return await self._state.load(key, set[str]) or set()


def _key(user: str, question_id: str, option: int) -> str:
    """One for each option, so that quick taps on two of them cannot overwrite each other."""
    return f"draft:{question_id}.{option}:{user}"
