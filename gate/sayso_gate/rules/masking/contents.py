"""A revision's contents as reviewers are shown them."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.model.json import Json
from sayso_gate.model.request import Contents, Texts
from sayso_gate.model.view import named_parts
from sayso_gate.rules.masking.masker import Masker


class Shown(Struct, frozen=True, kw_only=True):
    action: Json
    texts: Texts
    attachments: dict[str, str]
    previous_action: Json | None
    previous_attachments: dict[str, str]
    hidden_changes: tuple[tuple[str, str], ...]  # the part and name of each changed value that masks make alike
    masks_action: bool  # whether anything in the action is hidden
    has_guesses: bool = False  # whether revealing would show more


def mask_contents(contents: Contents, masker: Masker, *, reveal: bool = False) -> Shown:
    """With `reveal`, only the gate's own secrets and the values of `secret_args` are masked."""
    revealed = _shown(contents, masker.without_guesses())
    if reveal:
        return revealed
    shown = _shown(contents, masker)
    return replace(shown, has_guesses=shown != revealed)


def _shown(contents: Contents, masker: Masker) -> Shown:
    real, real_before = contents.action.as_json(), contents.previous_action and contents.previous_action.as_json()
    action, attachments = masker.action(real), _masked_files(contents.attachments, masker)
    before, attached_before = (
        real_before and masker.action(real_before),
        _masked_files(contents.previous_attachments, masker),
    )
    hidden: tuple[tuple[str, str], ...] = ()
    if real_before and before:
        hidden = _hidden_changes(
            _behind_masks(
                named_parts(real_before, contents.previous_attachments), named_parts(before, attached_before)
            ),
            _behind_masks(named_parts(real, contents.attachments), named_parts(action, attachments)),
        )
    texts = contents.texts
    summary, evidence, impact = (text and masker.text(text) for text in (texts.summary, texts.evidence, texts.impact))
    return Shown(
        action=action,
        texts=Texts(summary=summary, evidence=evidence, impact=impact),
        attachments=attachments,
        previous_action=before,
        previous_attachments=attached_before,
        hidden_changes=hidden,
        masks_action=action != real,
    )


_Places = dict[tuple[str, str], tuple[Any, Any]]


def _hidden_changes(before: _Places, after: _Places) -> tuple[tuple[str, str], ...]:
    return tuple(
        place
        for place, (shown, entry) in after.items()
        if place in before and before[place][0] == shown and before[place][1] != entry
    )


def _masked_files(files: dict[str, str], masker: Masker) -> dict[str, str]:
    masked: dict[str, str] = {}
    for name, text in files.items():
        shown = masker.text(name)
        masked[f"{shown}⟦{len(masked) + 1}⟧" if shown in masked else shown] = masker.text(text)
    return masked


def _behind_masks(real: dict[str, Json], masked: dict[str, Json]) -> _Places:
    """Each masked value with the real name and value. Masking can change a name, but keeps the order."""
    return {
        (part, name): (shown, entry)
        for part in real
        for (name, shown), entry in zip(masked[part].items(), real[part].items(), strict=True)
    }
