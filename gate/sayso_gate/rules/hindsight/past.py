"""A past call as history has it, and which parts of it are lost."""

import re
from dataclasses import dataclass

import msgspec

from sayso_gate.model.action import Action
from sayso_gate.model.json import Json
from sayso_gate.model.mask import MASK
from sayso_gate.model.request import ERASED, Risk
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.masking.history import NOT_KEPT, has_gap
from sayso_gate.rules.policy.source import STRING, strings_in

_FAILS = "dyn(1 / 0)"  # CEL ignores a failure wherever the rest settles the result, as in `false && …`
_STEP = re.compile(rf"\s*\.\s*(\w+)\b(?!\s*\()|\s*\[\s*({STRING})\s*\]")
_USE = re.compile(
    rf"""{STRING} | //[^\n]*
       | (?P<presence>\bhas\(\s*|\bin\s+)? (?<![\w.])(?P<variable>[a-z_]+)\b (?P<steps>(?:{_STEP.pattern})*)""",
    re.X,
)


class Unknown(Exception):
    """History kept too little to tell. The text says what is missing."""


@dataclass(frozen=True, slots=True)
class PastCall:
    requester: str
    action: Action
    on_behalf_of: str | None = None
    risk: Risk | None = None
    conceals: bool = False  # whether anything of the action was left out; if not, what looks like a gap was sent so
    lacks_risk: bool = False  # release 0.1.0 did not record the requester's view of it

    @classmethod
    def of(cls, row: Json) -> "PastCall":
        """From a row of the audit export. Raises `msgspec.ValidationError` if it is not one."""
        if row.get("erased"):
            raise Unknown("It has been erased")
        kept = msgspec.convert(row, _Row)
        # Events that recorded no risk do not say either whether a highly sensitive call had a target.
        may_be_sensitive = kept.conceals and (not kept.args or NOT_KEPT in kept.args.values())
        lacks_target = kept.conceals_target or (kept.risk is None and may_be_sensitive and not kept.target)
        action = Action(kept.tool, kept.args, sent_target=NOT_KEPT if lacks_target else kept.target)
        return cls(kept.requester, action, kept.on_behalf_of, kept.risk, kept.conceals, lacks_risk=kept.risk is None)

    @property
    def lacks_workspace(self) -> bool:
        """History keeps none, so a call that it kept whole had none."""
        return self.conceals and self.action.workspace is None

    @property
    def lacks_person(self) -> bool:
        return self.on_behalf_of == ERASED or MASK in (self.on_behalf_of or "")

    def lacks(self, value: object) -> bool:
        return self.conceals and has_gap(value)

    def lacks_arg(self, *steps: str, only_presence: bool = False) -> bool:
        """Whether the value at these steps into the arguments is lost, in whole or in part."""
        value: object = self.action.args
        for step in steps:
            if not isinstance(value, dict):
                return self.lacks(value)
            if step not in value:
                return self.lacks(list(value))  # its name may be among those that were cut
            value = value[step]
        return not only_presence and self.lacks(value)

    def lacks_target(self, tool: Tool) -> bool:
        return self.lacks(self.action.target) or bool(tool.path_arg and self.lacks_arg(tool.path_arg))

    def without_gaps(self, source: str, tool: Tool) -> tuple[str, list[str]]:
        """A CEL expression in which reading what is lost fails, and the names of what it reads of that."""
        lost: list[str] = []

        def blanked(use: re.Match[str]) -> str:
            if not use["variable"]:
                return use[0]
            steps = [name or strings_in(quoted)[0] for name, quoted in _STEP.findall(use["steps"])]
            presence = use["presence"] or ""
            if use["variable"] != "args":
                is_lost = self._lacks_variable(use["variable"], tool)
            elif presence.startswith("in") and not steps:
                is_lost = self.lacks(list(self.action.args))
            else:
                is_lost = self.lacks_arg(*steps, only_presence=presence.startswith("has"))
            if not is_lost:
                return use[0]
            lost.append(".".join([use["variable"], *steps]))
            return f"{presence}{_FAILS}.field"  # `has` takes only a field

        return _USE.sub(blanked, source), lost

    def _lacks_variable(self, name: str, tool: Tool) -> bool:
        match name:
            case "target":
                path = self.action.args.get(tool.path_arg or "")
                is_relative = isinstance(path, str) and not path.startswith(("/", "~"))
                return self.lacks_target(tool) or (is_relative and self.lacks_workspace)
            case "amount":
                return bool(tool.amount_arg and self.lacks_arg(tool.amount_arg))
            case "tool":
                return self.lacks(self.action.tool)
            case "on_behalf_of":
                return self.lacks_person
        return self.lacks_risk and name in ("sensitivity", "reversible")


class _Row(msgspec.Struct):
    requester: str
    tool: str
    args: Json = {}
    target: str | None = None
    on_behalf_of: str | None = None
    risk: Risk | None = None
    conceals: bool = False
    conceals_target: bool = False
