"""Tells a passing fault from a lasting one, and records on the request how its card's delivery stands.

Escalating gives the next stage the right to answer, for good. So it takes a lasting fault, and a stage that the fault
does not cut off too.
"""

from collections.abc import Iterable

from sayso_gate.engine.requests import Requests
from sayso_gate.features.cards.channel import Channel
from sayso_gate.model.change import Change, Job
from sayso_gate.model.request import Request, Trouble
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.stages import note_delivery, reachable_later_without

LASTING_AFTER = 6  # failed attempts, which take 15 to 31 seconds
LASTING_ON_ONE_PLATFORM_AFTER = 8  # one to two minutes


class Troubles:
    def __init__(self, requests: Requests) -> None:
        self._requests = requests

    async def note(self, cards: Iterable[tuple[str, int]], trouble: Trouble | None, cause: str | None = None) -> None:
        """Each card is a request's id and a slot."""
        slots = dict(cards)
        await self._requests.apply_each(
            slots, lambda context, now: note_delivery(context, now, slots[now.id], trouble, cause)
        )

    async def failed(self, job: Job, channel: Channel, cards: Iterable[tuple[str, int]], cause: str) -> None:
        """An attempt to tell a chat of these cards has failed and will be repeated."""
        failures, slots = job.attempts + 1, dict(cards)
        only_this_chat = failures >= LASTING_ON_ONE_PLATFORM_AFTER and await channel.is_up()

        def grade(context: Context, request: Request) -> Change | None:
            slot = slots[request.id]
            stalled = only_this_chat or (
                failures >= LASTING_AFTER and reachable_later_without(context, request, request.cards[slot].channel)
            )
            return note_delivery(context, request, slot, Trouble.STALLED if stalled else Trouble.RETRYING, cause)

        await self._requests.apply_each(slots, grade)
