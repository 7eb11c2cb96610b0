"""A revision's contents as reviewers are shown them."""

from operator import itemgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from sayso_gate.model.json import Json
from sayso_gate.model.request import Contents, Texts
from sayso_gate.model.view import named_parts
from sayso_gate.rules.masking.masker import Masker, Masks, Survey, as_json
from sayso_gate.rules.masking.structure import PROSE

_TOOL = itemgetter("tool")


class Shown(Struct, frozen=True, kw_only=True):
    action: Json
    texts: Texts
    attachments: dict[str, str]
    previous_action: Json | None
    previous_attachments: dict[str, str]
    hidden_changes: tuple[tuple[str, str], ...]  # the part and name of each changed value that masks make alike
    masks_action: bool  # whether anything in the action is hidden
    previous_texts: Texts | None = None
    has_guesses: bool = False  # whether revealing would show more


def mask_contents(contents: Contents, masker: Masker, *, reveal: bool = False) -> Shown:
    """With `reveal`, only the gate's own secrets and the values of `secret_args` are masked."""
    return contents.once(_mask, masker, reveal)


def _mask(contents: Contents, masker: Masker, reveal: bool) -> Shown:
    real, real_before = _actions(contents)
    actions = [real, real_before] if real_before else [real]
    texts = astuple(contents.texts) + (astuple(contents.previous_texts) if contents.previous_texts else ())
    files = contents.attachments, contents.previous_attachments
    is_declared = any(map(masker.secret_args.get, map(_TOOL, actions)))
    written = as_json([actions, *filter(None, texts + files)])
    if is_declared or masker.suspects(written):
        survey = Survey(masker, guesses=not reveal)
        for action in actions:
            survey.action(action)
        for attached in files:
            survey.files(attached)
        for text in filter(None, texts):
            survey.text(text, PROSE)
        masks = survey.masks()
        if is_declared or masks.has_guesses or masker.is_sure_of(written):
            shown = _shown(contents, masks)
            has_guesses = masks.has_guesses and shown != _shown(contents, survey.masks(guesses=False))
            return replace(shown, has_guesses=has_guesses)
    return Shown(
        action=real,
        texts=contents.texts,
        attachments=contents.attachments,
        previous_action=real_before,
        previous_attachments=contents.previous_attachments,
        previous_texts=contents.previous_texts,
        hidden_changes=(),
        masks_action=False,
    )


def hides_anything(contents: Contents, masker: Masker) -> bool:
    """If not, they hold no secret that another text could repeat."""
    shown = mask_contents(contents, masker)
    return shown.masks_action or shown.texts != contents.texts


def _actions(contents: Contents) -> tuple[Json, Json | None]:
    return contents.action.as_json(), contents.previous_action.as_json() if contents.previous_action else None


def _shown(contents: Contents, masks: Masks) -> Shown:
    real, real_before = _actions(contents)
    action, attachments = masks.action(real), masks.files(contents.attachments)
    before, attached_before = (
        masks.action(real_before) if real_before else None,
        masks.files(contents.previous_attachments),
    )
    hidden: tuple[tuple[str, str], ...] = ()
    if real_before and before:
        hidden = _hidden_changes(
            _behind_masks(
                named_parts(real_before, contents.previous_attachments), named_parts(before, attached_before)
            ),
            _behind_masks(named_parts(real, contents.attachments), named_parts(action, attachments)),
        )
    return Shown(
        action=action,
        texts=_masked_texts(contents.texts, masks),
        previous_texts=contents.previous_texts and _masked_texts(contents.previous_texts, masks),
        attachments=attachments,
        previous_action=before,
        previous_attachments=attached_before,
        hidden_changes=hidden,
        masks_action=action != real,
    )


def _masked_texts(texts: Texts, masks: Masks) -> Texts:
    summary, evidence, impact = (text and masks.text(text, PROSE) for text in astuple(texts))
    return Texts(summary=summary, evidence=evidence, impact=impact)


_Places = dict[tuple[str, str], tuple[Any, Any]]


def _hidden_changes(before: _Places, after: _Places) -> tuple[tuple[str, str], ...]:
    return tuple(
        place
        for place, (shown, entry) in after.items()
        if place in before and before[place][0] == shown and before[place][1] != entry
    )


def _behind_masks(real: dict[str, Json], masked: dict[str, Json]) -> _Places:
    """Each masked value with the real name and value. Masking can change a name, but keeps the order."""
    return {
        (part, name): (shown, entry)
        for part in real
        for (name, shown), entry in zip(masked[part].items(), real[part].items(), strict=True)
    }
