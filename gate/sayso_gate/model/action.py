"""An action: what a requester is about to do."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType, field
from msgspec.structs import astuple, replace

from sayso.digest import action_digest
from sayso_gate.model.json import Json
from sayso_gate.model.memo import Memo

_NONE_SENT = (UNSET,) * 4


class Action(Struct, Memo, frozen=True, dict=True, forbid_unknown_fields=True):
    """What is about to be done. An approval covers exactly this."""

    tool: Annotated[str, Meta(min_length=1, max_length=256)]
    args: Json
    # The digest tells a null from a field that was left out, so these are kept as they were sent.
    sent_target: str | UnsetType | None = field(name="target", default=UNSET)
    sent_preconditions: dict[str, str] | UnsetType | None = field(name="preconditions", default=UNSET)
    sent_workspace: str | UnsetType | None = field(name="workspace", default=UNSET)
    sent_repository: str | UnsetType | None = field(name="repository", default=UNSET)

    @property
    def target(self) -> str | None:
        return None if self.sent_target is UNSET else self.sent_target

    @property
    def preconditions(self) -> dict[str, str]:
        return self.sent_preconditions or {}

    @property
    def workspace(self) -> str | None:
        return None if self.sent_workspace is UNSET else self.sent_workspace

    @property
    def repository(self) -> str | None:
        """The main checkout, if the workspace is one of its worktrees."""
        return None if self.sent_repository is UNSET else self.sent_repository

    def as_json(self) -> Json:
        """As it was sent. The arguments are shared, not copied."""
        sent: Json = {"tool": self.tool, "args": self.args}
        if (optional := astuple(self)[2:]) != _NONE_SENT:
            parts = zip(self.__struct_encode_fields__[2:], optional, strict=True)
            sent.update((name, part) for name, part in parts if part is not UNSET)
        return sent

    def digest(self) -> str:
        return action_digest(self.as_json())

    def call_digest(self, digest: str | None = None) -> str:
        """Without the target and the preconditions, which may drift between two tries of the same call.

        If it has neither, that is its `digest`, which a caller who has it can pass.
        """
        if digest and self.sent_target is UNSET and self.sent_preconditions is UNSET:
            return digest
        return replace(self, sent_target=UNSET, sent_preconditions=UNSET).digest()
