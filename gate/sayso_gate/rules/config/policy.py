"""The tables that make up policy: tools, rules, limits and credentials."""

import re
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from sayso_gate.model.amounts import amount_of
from sayso_gate.model.json import Json
from sayso_gate.rules.config.calls import DEFAULT_HEADER, ToolCall, check_header
from sayso_gate.rules.config.conditions import EditBound, RuleCondition, RuleValue
from sayso_gate.rules.config.values import ANY_CASE, Duration, Secret, Section
from sayso_gate.rules.params import check_type, type_in
from sayso_gate.rules.titles import check_title

_NEVER_A_PREFIX = re.compile(
    r"sudo|doas|su|env|xargs|eval|exec|command|nohup|watch|ssh|scp|rsync|curl|wget|nc|rm|shred|dd"
)
_INTERPRETER = re.compile(r"(?:ba|da|z|k|fi)?sh|python[\d.]*|node|perl|ruby|php")
_RUNS_ANYTHING = {"-c", "-e", "-m", "-"}

Effect = Literal["read", "write", "execute", "external", "delete", "purchase", "security"]
Sensitivity = Literal["low", "normal", "high"]
Verdict = Literal["allow", "ask", "deny"]


class Tool(Section):
    title: Annotated[str, AfterValidator(check_title)] | None = None
    description: str | None = None  # for the model that chooses among tools
    effect: Annotated[Effect, ANY_CASE] | None = None
    reversible: bool | None = None
    sensitivity: Annotated[Sensitivity, ANY_CASE] = "normal"
    keep: Annotated[Literal["brief", "full"], ANY_CASE] = "brief"  # how much of its actions history keeps
    params: dict[str, Annotated[str, AfterValidator(check_type), ANY_CASE]] | None = None  # none: any arguments
    amount_arg: str | None = Field(default=None, validate_default=True)
    path_arg: str | None = None
    command_arg: str | None = None
    secret_args: tuple[str, ...] = ()
    editable: dict[str, EditBound] = {}
    release: tuple[str, ...] = ()
    call: ToolCall | None = None  # none: the requester acts by itself
    learn: bool = True
    learn_by: tuple[str, ...] = ()
    learn_after: int | None = Field(default=None, ge=1, le=50, strict=True)  # only 50 decisions of a pattern count
    learn_rate: float | None = Field(default=None, gt=0.5, le=1)

    @field_validator("amount_arg")
    @classmethod
    def _or_declared_amount(cls, written: str | None, info: ValidationInfo) -> str | None:
        """Never an undeclared one, or a requester could add `amount` to any call to meet a rule for small amounts."""
        params = info.data.get("params") or {}
        return written or ("amount" if params.get("amount") in ("number", "integer") else None)

    @property
    def is_reversible(self) -> bool:
        """Unless the operator says so, only a read can be taken back."""
        return self.effect == "read" if self.reversible is None else self.reversible

    @property
    def credentials(self) -> tuple[str, ...]:
        """Those that it releases, and the one that its call carries."""
        return (*self.release, self.call.credential) if self.call and self.call.credential else self.release

    @property
    def amount_args(self) -> tuple[str, ...]:
        """The arguments in which decimal text stands for a number."""
        if self.params is None:
            return (self.amount_arg or "amount",)  # its name says what it is
        main = self.amount_arg
        numbers = [name for name in self.params if self.type_of(name) == "number" and name != main]
        return (main, *numbers) if main else tuple(numbers)

    def amount_in(self, args: Json) -> Decimal | None:
        return amount_of(args.get(self.amount_arg)) if self.amount_arg else None

    def type_of(self, name: str) -> str | None:
        return type_in(self.params[name]) if self.params and name in self.params else None


class Rule(Section):
    name: str = Field(min_length=1, max_length=200)
    when: RuleCondition
    then: Annotated[Verdict, ANY_CASE]
    route: str | None = None


def _read_max(written: object) -> Decimal:
    amount = amount_of(written)
    if amount is None or amount < 0:
        raise ValueError("write a number that is zero or more, like 100 or 99.50, with no unit and no commas")
    return amount


class Limit(Section):
    name: str = Field(min_length=1, max_length=200)
    when: RuleCondition
    sum: RuleValue | None = None  # none: it counts calls
    per: RuleValue | None = None  # none: it has one total
    max: Annotated[Decimal, BeforeValidator(_read_max)]
    window: Duration
    then: Annotated[Literal["ask", "deny"], ANY_CASE]
    route: str | None = None


class Credential(Section):
    value: Secret
    requesters: tuple[str, ...] = ()
    header: Annotated[str, AfterValidator(check_header)] = DEFAULT_HEADER

    def as_header(self) -> dict[str, str]:
        name, _, text = self.header.partition(":")
        return {name.strip(): text.strip().replace("{value}", self.value.get_secret_value())}


def _check_prefix(prefix: str) -> str:
    program, *rest = prefix.split() or [""]
    name = program.rpartition("/")[2]
    if not name or _NEVER_A_PREFIX.fullmatch(name) or (_INTERPRETER.fullmatch(name) and set(rest) <= _RUNS_ANYTHING):
        raise ValueError('this would let any code, deletion or network call be learned; name a task, like "pytest"')
    return prefix


class Learning(Section):
    enabled: bool = True
    # Commands that run code, which the operator lets be learned all the same.
    prefixes: tuple[Annotated[str, AfterValidator(_check_prefix)], ...] = ()


UNDECLARED = Tool()
# Never learned: a read's pattern is its tool's name alone, which another server may use for something else.
ANNOTATED_READ = Tool(effect="read", learn=False)

BUILT_IN_TOOLS = {
    "read_file": Tool(effect="read", path_arg="path"),
    "write_file": Tool(effect="write", reversible=True, path_arg="path"),
    "edit_file": Tool(effect="write", reversible=True, path_arg="path"),
    "execute": Tool(effect="execute", command_arg="command"),
    "call_service": Tool(effect="external"),
}


def with_built_ins(declared: dict[str, Tool]) -> dict[str, Tool]:
    """A table for a built-in tool changes only the keys that it gives."""
    return BUILT_IN_TOOLS | {
        name: BUILT_IN_TOOLS.get(name, UNDECLARED).model_copy(
            update={key: getattr(tool, key) for key in (*tool.model_fields_set, "amount_arg")}  # which params may imply
        )
        for name, tool in declared.items()
    }
