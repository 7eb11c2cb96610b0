"""The card that the items of a batch share: an overview, and then each item as its own card would show it."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from sayso_bot.channels.cards.batch_wording import joint_headline, state_of, tally
from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.model import Button, Card, Field, Part, Section
from sayso_bot.channels.cards.standing_out import counted, dangers_among, number_of, stands_out
from sayso_bot.channels.cards.text import readable, visible_line
from sayso_bot.channels.cards.wording import danger_line, next_steps, who_may_answer
from sayso_gate.features.cards.channel import CardState, SharedCard
from sayso_gate.model.gist import gist
from sayso_gate.model.request import Status, Verb
from sayso_gate.model.view import RequestView

_MOST_LISTED = 5
_ALIKE = (Part.CONTEXT, Part.WORDS, Part.DETAILS)  # said once if all the items agree


def batch_cards(state: CardState, shared: SharedCard) -> tuple[Card, Card]:
    """The card with every item, and the overview that stands for it if it is too long."""
    items = shared.items
    waiting = [item for item in items if item.status is Status.PENDING]
    frame = Card(
        request_id=shared.batch,
        small_print=(f"Batch {shared.batch}",),
        buttons=_buttons(state, items),
        is_shared=True,
    )
    if state.replaced:
        settled = [item for item in items if item.status is not Status.PENDING]
        footer = ("An item has changed. Whatever still waits gets a new card.", *filter(None, [tally(settled)]))
        frame = replace(frame, headline="🔄 Replaced by a newer version", footer=footer)
        return frame, frame
    subject = waiting or items  # the totals are of what a tap would approve
    soonest = min(waiting, key=lambda item: item.expires_at, default=None)
    frame = replace(
        frame,
        preview=counted(subject),
        danger=danger_line(dangers_among(subject)),
        headline=""
        if all(item.status is Status.PENDING and item.quorum <= 1 for item in items)
        else joint_headline(items),
        footer=(*filter(None, [state.notice]), *(_deadline(soonest, waiting, state) if soonest else ())),
        small_print=(*_who_may_answer(waiting, state), *frame.small_print),
    )
    lead = Field("Batch" if len(subject) == len(items) else "Still waiting", counted(subject))
    overview = Section(None, (lead, *stands_out(subject)))
    each = [_sections(item, asks=bool(waiting)) for item in items]
    first, *others = (
        own for item, own in zip(items, each, strict=True) if item.status is Status.PENDING or not waiting
    )
    common = [section for section in first if section.part in _ALIKE and all(section in other for other in others)]
    summary = next((item.batch_summary for item in items if item.batch_summary), "")
    words = Section(
        "About the batch, in the requester's words (unchecked)",
        (Field("Summary", readable(summary)),),
        Part.WORDS,
    )
    every = "On every item" if len(subject) == len(items) else "On every waiting item"
    for_all = [replace(part, heading=" · ".join(filter(None, [every, part.heading]))) for part in common]
    closing = (*([words] if summary else []), *for_all)
    listed = (section for item, own in zip(items, each, strict=True) for section in _item(item, own, common))
    whole = replace(frame, sections=(overview, *listed, *closing))
    return whole, replace(frame, sections=(overview, _sample(subject), *closing))


def _sections(item: RequestView, *, asks: bool) -> tuple[Section, ...]:
    """While the card asks, it leaves out what can grow, which could push items into a file that was never sent."""
    fixed = structs.replace(item, limits=(), comment=None, failure=None) if asks else item
    sections = build_card(CardState(fixed, {})).sections
    return sections[:1] if asks and item.status is not Status.PENDING else sections


def _item(item: RequestView, sections: Sequence[Section], common: Sequence[Section]) -> list[Section]:
    """Its details stay beside it, since under the card they would belong to nobody."""
    lead, *others = (replace(section, part=Part.ACTION) for section in sections if section not in common)
    state = "" if item.status is Status.PENDING else f" · {state_of(item)}"
    return [replace(lead, heading=f"Item {number_of(item)} · {item.id}{state}"), *others]


def _sample(items: Sequence[RequestView]) -> Section:
    """The first few; but what failed or is dangerous comes before them."""
    first = sorted(items, key=lambda item: (item.status is not Status.FAILED, not item.dangers))[:_MOST_LISTED]
    fields = (
        Field(f"Item {number_of(item)}" + " (failed)" * (item.status is Status.FAILED), visible_line(gist(item)))
        for item in first
    )
    return Section(f"In short, {len(first)} of {len(items)}", tuple(fields))


def _deadline(soonest: RequestView, waiting: Sequence[RequestView], state: CardState) -> list[str]:
    """Votes are named only if they are the same on every item."""
    steps = next_steps(soonest, state.wall_clock)
    return steps if all(item.approvals == soonest.approvals for item in waiting) else steps[-1:]


def _who_may_answer(waiting: Sequence[RequestView], state: CardState) -> list[str]:
    """Only what is true of every item. They differ if some are made on a reviewer's behalf."""
    each = [list(who_may_answer(item, state.wall_clock)) for item in waiting]
    return [line for line in each[0] if all(line in other for other in each)] if each else []


def _buttons(state: CardState, items: Sequence[RequestView]) -> tuple[Button, ...]:
    approved = sum(item.status is Status.APPROVED for item in items)
    labels = {Verb.APPROVE: "Approve all", Verb.REJECT: "Reject all", Verb.REVOKE: f"Revoke {approved} not yet started"}
    return tuple(
        Button(verb, labels[verb], token, "primary" if verb.approves else "danger")
        for verb, token in state.buttons.items()
    )
