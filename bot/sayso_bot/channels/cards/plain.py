"""A card as plain text, for attachments and terminals."""

from sayso_bot.channels.cards.model import Card, Section


def plain_text(card: Card) -> str:
    blocks = [card.headline, *map(_section, card.sections), "\n".join(card.footer)]
    return "\n\n".join(filter(None, blocks))


def _section(section: Section) -> str:
    heading = [section.heading] if section.heading else []
    return "\n".join([*heading, *(f"{field.label}: {field.value}" for field in section.fields)])
