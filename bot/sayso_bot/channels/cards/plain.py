"""A card as plain text, for attachments and terminals."""

from sayso_bot.channels.cards.model import Card, Field, Kind, Section


def plain_text(card: Card) -> str:
    body = (line for section in card.body for line in _section(section))
    lines = [card.first_line, *body, card.headline, *card.footer]
    return "\n\n".join(filter(None, ["\n".join(filter(None, lines)), plain_details(card)]))


def plain_details(card: Card) -> str:
    return "\n".join([*map(_field, card.details), *card.small_print])


def _section(section: Section) -> list[str]:
    return [section.heading or "", *map(_field, section.fields)]


def _field(field: Field) -> str:
    """Plain text has no box to set a bare value apart from the gate's own lines, so a sign does."""
    if field.label:
        return f"{field.label}: {field.value}"
    return f"{'$' if field.kind is Kind.COMMAND else '▸'} {field.value}"
