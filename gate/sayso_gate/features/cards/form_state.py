"""What a reviewer has entered in a chat and not yet sent. Any replica can read it, even after a restart."""

from typing import TypeVar

import msgspec

from sayso_gate.model.keys import Keys
from sayso_storage.chats import ChannelMemory

_State = TypeVar("_State")


class FormState:
    """It may hold typed text, so it is encrypted, and is stored under its author's id for erasure to find."""

    def __init__(self, memory: ChannelMemory, keys: Keys) -> None:
        self._memory = memory
        self._keys = keys

    async def save(self, user_id: str, key: str, state: object) -> None:
        await self._memory.set(key, self._keys.cipher.encrypt(msgspec.json.encode(state), key).hex(), author=user_id)

    async def load(self, key: str, kind: type[_State]) -> _State | None:
        """None if there is none, or if the key that encrypted it has been dropped."""
        stored = await self._memory.get(key)
        plain = self._keys.cipher.decrypt(bytes.fromhex(stored), key) if stored else None
        return msgspec.json.decode(plain, type=kind) if plain else None
