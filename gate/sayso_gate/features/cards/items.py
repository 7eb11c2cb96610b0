"""What one card stands for: a request, or those items of a batch that share it."""

from dataclasses import dataclass
from typing import NamedTuple

from sayso_gate.model.request import CardSlot, Request, Status


class Item(NamedTuple):
    request: Request
    slot: int

    @property
    def card(self) -> CardSlot:
        return self.request.cards[self.slot]

    @property
    def key(self) -> tuple[str, int]:
        return self.request.id, self.slot

    @property
    def is_replaced(self) -> bool:
        return self.card.revision != self.request.revision

    @property
    def is_live(self) -> bool:
        return self.request.status is Status.PENDING and not self.is_replaced


@dataclass(frozen=True)
class Items:
    all: tuple[Item, ...]

    @property
    def lead(self) -> Item:
        """The card's messages are kept, and its buttons are signed, as this item's."""
        return self.all[0]

    @property
    def are_many(self) -> bool:
        return len(self.all) > 1

    @property
    def are_outdated(self) -> bool:
        """A change to one item ends the card for all of them."""
        return any(item.is_replaced for item in self.all)

    @property
    def waiting(self) -> list[Item]:
        """Those that the card can still approve or reject."""
        return [] if self.are_outdated else [item for item in self.all if item.is_live]

    @property
    def revocable(self) -> list[Item]:
        return [item for item in self.all if item.request.status is Status.APPROVED and not item.is_replaced]

    @property
    def version(self) -> int:
        return sum(item.request.version for item in self.all)
