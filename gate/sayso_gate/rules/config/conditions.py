"""CEL expressions, compiled when the configuration is read. A condition is judged as true, false or failed."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from sayso_gate.rules.numbers import AS_SENT, UNREADABLE

if TYPE_CHECKING:
    import cel_expr_python.cel as cel

RULE_VARIABLES = (
    ("tool", "string"),
    ("args", "map<string,dyn>"),
    ("target", "string"),
    ("requester", "string"),
    ("on_behalf_of", "string"),
    ("effect", "string"),
    ("reversible", "bool"),
    ("sensitivity", "string"),
    ("amount", "dyn"),
)
BOUND_VARIABLES = (("new", "dyn"), ("old", "dyn"), ("args", "map<string,dyn>"))

# These take few values, so an expression remembers what they settle by themselves: `tool == "refund" && amount > 20` is
# false for every other tool. CEL comes to a result without a variable only if no value of it could change that.
_REPEATING = frozenset({"tool", "requester", "effect", "reversible", "sensitivity"})
_REMEMBERED = 256
_COMPILER_ERROR = re.compile(r"<input>:(\d+):(\d+): (.*?)(?: \(in container ''\))?$", re.M)


class Expression:
    """One that comes to a number or to text."""

    _TYPES: tuple[str, ...] = ("STRING", "INT", "UINT", "DOUBLE", "DYN")
    _WRONG_TYPE = 'it must come to a number or to text, like "amount" or "args.customer"'

    def __init__(self, source: object, variables: tuple[tuple[str, str], ...]) -> None:
        if not isinstance(source, str):
            raise ValueError("write it as a CEL expression in quotes")
        self.source, self._variables = source, variables
        try:
            self._program = _program(source, variables)
        except RuntimeError as error:
            found = _COMPILER_ERROR.search(str(error))
            cause = f"line {found[1]}, column {found[2]}: {found[3]}" if found else "it cannot be compiled"
            raise ValueError(f"{cause}; the variables are {', '.join(name for name, _ in variables)}") from None
        if self._program.return_type().name() not in self._TYPES:
            raise ValueError(self._WRONG_TYPE)
        self._repeating = tuple(name for name, _ in variables if name in _REPEATING and name in source)
        self._settled_by = lru_cache(_REMEMBERED)(self._value_by_repeating)

    def __reduce__(self) -> tuple[object, ...]:
        """A compiled program cannot be pickled, so a worker process compiles its own."""
        return _compiled, (type(self), self.source, self._variables)

    def value(self, facts: Mapping[str, Any]) -> object:
        """None if it cannot be evaluated."""
        settled = self._settled_by(*map(facts.get, self._repeating))
        return _evaluated(self._program, self.source, facts) if settled is None else settled

    def value_of(self, part: str, facts: Mapping[str, Any]) -> object:
        """What a part of the source comes to, or None if it cannot be evaluated alone."""
        try:
            return _evaluated(_program(part, self._variables), part, facts)
        except (RuntimeError, ValueError):
            return None

    def _value_by_repeating(self, *values: object) -> object:
        known = zip(self._repeating, values, strict=True)
        return _evaluated(self._program, self.source, {name: value for name, value in known if value is not None})


class Condition(Expression):
    _TYPES = ("BOOL", "DYN")
    _WRONG_TYPE = "the condition must be true or false; compare the value with something"

    def holds(self, facts: Mapping[str, Any]) -> bool | None:
        """None if it cannot be evaluated, as when it uses a variable that `facts` leaves out."""
        value = self.value(facts)
        return value if isinstance(value, bool) else None


def _evaluated(program: "cel.Expression", source: str, facts: Mapping[str, Any]) -> object:
    try:
        result = program.eval(data=_readable_by(source, facts))
        return None if result.type().name() == "ERROR" else result.plain_value()  # an error comes back as a value
    except (RuntimeError, ValueError):
        return None


def _readable_by(source: str, facts: Mapping[str, Any]) -> Mapping[str, Any]:
    """The facts, with each amount that came as text in the form that the source can judge."""
    if AS_SENT not in facts:
        return facts
    for name, text in facts[AS_SENT].items():
        member = rf"""(?:\.\s*{re.escape(name)}\b|\[\s*["']{re.escape(name)}["']\s*\])"""
        if re.search(rf"""{member}\s*(?:[=!]=|in\s*\[)\s*["']|["']\s*[=!]=\s*args\s*{member}""", source):
            facts = {**facts, "args": facts["args"] | {name: text}}  # a number never equals text: the rule would lapse
        elif name in facts[UNREADABLE] and re.search(member, source):  # `!=` and `double` would take it
            return {variable: fact for variable, fact in facts.items() if variable != "args"}
    return facts


@lru_cache(maxsize=1024)
def _program(source: str, variables: tuple[tuple[str, str], ...]) -> "cel.Expression":
    return _environment(variables).compile(source)


@lru_cache(maxsize=1024)
def _compiled(kind: type[Expression], source: str, variables: tuple[tuple[str, str], ...]) -> Expression:
    return kind(source, variables)


@cache
def _environment(variables: tuple[tuple[str, str], ...]) -> "cel.Env":
    import cel_expr_python.cel as cel  # a gate without rules need not load it

    return cel.NewEnv(variables={name: cel.Type(signature) for name, signature in variables})


_AS_SOURCE = PlainSerializer(lambda condition: condition.source)

RuleCondition = Annotated[Condition, PlainValidator(lambda source: Condition(source, RULE_VARIABLES)), _AS_SOURCE]
RuleValue = Annotated[Expression, PlainValidator(lambda source: Expression(source, RULE_VARIABLES)), _AS_SOURCE]
EditBound = Annotated[Condition, PlainValidator(lambda source: Condition(source, BOUND_VARIABLES)), _AS_SOURCE]
