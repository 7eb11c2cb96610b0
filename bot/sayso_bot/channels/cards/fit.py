"""Fits a card into a chat message. A value is shown whole or moved to a file; it is never cut."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

from sayso_bot.channels.cards.batch import batch_cards
from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.model import Card, Field, Section
from sayso_bot.channels.cards.plain import plain_text
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.features.cards.channel import CardState, SharedCard
from sayso_gate.features.cards.question_buttons import Key, Use
from sayso_gate.model.request import Verb

_LONGEST_LABEL = 80
_WORTH_MOVING = 120  # a shorter field is hardly longer than the pointer that would replace it

# The gate's own lines change during a card's life, but its file is sent only once. Leaving this much room for them
# from the start means that every redraw moves the same values.
_ROOMY_HEADLINE = "x" * 120
_ROOMY_FOOTER = ("x" * 150,) * 4

_Sections = tuple[Section, ...]


@dataclass(frozen=True)
class Attachment:
    filename: str
    content: bytes  # the whole card, as UTF-8 text


@dataclass(frozen=True)
class Fitted:
    card: Card
    attachment: Attachment | None


def fit(card: Card, fits: Callable[[Card], bool]) -> Fitted:
    """`fits` says whether a card, once rendered, is inside the platform's limits."""

    def has_room(sections: _Sections) -> bool:
        candidate = replace(card, sections=sections)
        return fits(replace(candidate, headline=_ROOMY_HEADLINE, footer=_ROOMY_FOOTER, small_print=())) and fits(
            candidate
        )

    if not card.sections or has_room(card.sections):
        return Fitted(card, None)
    return Fitted(replace(card, sections=_shrunk(card.sections, _where(card), has_room)), _as_file(card))


def _fit_batch(state: CardState, shared: SharedCard, fits: Callable[[Card], bool], *, is_new: bool) -> Fitted:
    """Every item is on the card, or else all are in the file."""
    whole, overview = batch_cards(state, shared)
    # A card that was posted with no file must go on fitting as its totals move and its items are answered one by one.
    growth = Section(None, (Field("x", "x" * 30),) * (len(shared.items) + 3))
    roomy = replace(whole, sections=(*whole.sections, growth), headline=_ROOMY_HEADLINE, footer=_ROOMY_FOOTER)
    if state.replaced or fits(roomy if is_new else whole):
        return Fitted(whole, None)
    first, sample, *rest = overview.sections
    pointer = Section(None, (Field("Every item in full", f"⟨{len(shared.items)} items: {_where(whole)}⟩"),))
    return Fitted(fit(replace(overview, sections=(first, sample, pointer, *rest)), fits).card, _as_file(whole))


def _as_file(card: Card) -> Attachment:
    return Attachment(_filename(card), f"{plain_text(card)}\n".encode())


def _filename(card: Card) -> str:
    return f"sayso-{card.request_id}.txt"


def _where(card: Card) -> str:
    """Once a card is answered it may be showing history, which no file holds."""
    asks = card.answers or any(button.verb is Verb.REJECT for button in card.buttons)
    return f"read the attached file {_filename(card)}" if asks else "too long to show here"


async def drawn_to_post(state: CardState, fits: Callable[[Card], bool]) -> Fitted:
    """A large card is drawn in a worker, so `fits` must be a module's own function."""
    return await offload(_size_of(state), _drawn, state, fits)


async def drawn_to_update(state: CardState, fits: Callable[[Card], bool]) -> Card:
    return await offload(_size_of(state), redrawn, state, fits)


def _size_of(state: CardState) -> int:
    return size_of(state.shared.items if state.shared else state.request)


def _drawn(state: CardState, fits: Callable[[Card], bool], *, is_new: bool = True) -> Fitted:
    if state.shared:
        return _fit_batch(state, state.shared, fits, is_new=is_new)
    return fit(build_card(state), fits)


def redrawn(state: CardState, fits: Callable[[Card], bool]) -> Card:
    """The card for an update. One that was posted without its file keeps saying so."""
    card = _drawn(state, fits, is_new=False).card
    if list(state.answers) == [Key(Use.DECLINE)]:
        return without_approval(card)
    return without_approval(card) if Verb.REJECT in state.buttons and Verb.APPROVE not in state.buttons else card


def without_approval(card: Card) -> Card:
    """The card to post when its file could not be sent: nobody may approve what they could not read."""
    if card.answers:
        warning = f"The file with the whole question could not be attached. Read it with: sayso show {card.request_id}"
        declining = tuple(button for button in card.answers if button.use is Use.DECLINE)
        return replace(card, footer=(warning, *card.footer), answers=declining)
    warning = (
        "The file with the whole action could not be attached, so this card cannot approve. "
        f"Read it with: sayso show {card.request_id} and approve with: sayso approve {card.request_id}"
    )
    buttons = tuple(button for button in card.buttons if not button.verb.approves)
    return replace(card, footer=(warning, *card.footer), buttons=buttons)


def _shrunk(sections: _Sections, where: str, has_room: Callable[[_Sections], bool]) -> _Sections:
    """Move the largest values; where there are too many small ones for that to help, move whole sections."""
    for crowded in sorted(range(len(sections)), key=lambda index: -len(sections[index].fields)):
        if (smaller := _without_largest(sections, where, has_room)) is not None:
            return smaller
        section = sections[crowded]
        pointer = Field("Not shown", f"⟨{len(section.fields):,} entries: {where}⟩")
        sections = (*sections[:crowded], replace(section, fields=(pointer,)), *sections[crowded + 1 :])
    return sections


def _without_largest(sections: _Sections, where: str, has_room: Callable[[_Sections], bool]) -> _Sections | None:
    """The sections with as few values moved as will do, or None if moving them all is not enough."""
    large = [field for section in sections for field in section.fields if _size(field) > _WORTH_MOVING]
    large.sort(key=_size, reverse=True)

    def moving(count: int) -> _Sections:
        moved = set(large[:count])
        return tuple(
            replace(
                section, fields=tuple(_pointer(field, where) if field in moved else field for field in section.fields)
            )
            for section in sections
        )

    if not has_room(moving(len(large))):
        return None
    return moving(bisect_left(range(len(large)), True, key=lambda count: has_room(moving(count))))


def _size(field: Field) -> int:
    return len(field.label) + len(field.value)


def _pointer(field: Field, where: str) -> Field:
    """In the brackets of an escape, which request text cannot imitate."""
    if len(field.label) > _LONGEST_LABEL:
        return Field("⟨long name⟩", f"⟨{_size(field):,} characters: {where}⟩")
    return Field(field.label or field.kind.capitalize(), f"⟨{len(field.value):,} characters: {where}⟩")
