"""Holds arguments to the JSON Schema of an MCP server's tool. The schema is untrusted, so the work is bounded."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import msgspec
from pydantic_core import SchemaError, SchemaValidator, core_schema

from sayso_gate.model.errors import Invalid
from sayso_gate.model.json import Json

_BASE_STEPS = 2000  # and one more for each byte of the arguments
_MOST_CAUSES = 5
_LONGEST_CAUSE = 200
_Keyword = Callable[..., Any]


def require_schema_fit(schema: Json, args: Json) -> None:
    try:
        errors = list(islice(_validator(schema, args).iter_errors(args), _MOST_CAUSES))
    except Exception:  # a broken schema can make the library raise anything
        cause = "The tool's schema is broken, too intricate, or refers to another document, so no arguments fit it."
        raise Invalid("bad_schema", cause) from None
    if errors:
        causes = "; ".join(_cause(error)[:_LONGEST_CAUSE] for error in errors)
        field = str(errors[0].path[0]) if errors[0].path else None
        raise Invalid("bad_args", f"The arguments do not fit the tool's schema: {causes}.", field=field)


def _cause(error: Any) -> str:
    """It never quotes a value, which may be a secret."""
    if error.validator in ("required", "additionalProperties"):
        return str(error.message)
    place = ".".join(map(str, error.path)) or "the whole"
    return f"{place} must meet {error.validator} {msgspec.json.encode(error.validator_value).decode()}"


def _validator(schema: Json, args: Json) -> Any:
    # Imported here, so that a gate without MCP servers starts without them.
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    steps = iter(range(_BASE_STEPS + len(msgspec.json.encode(args))))

    def counted(keyword: _Keyword) -> _Keyword:
        def step(*given: Any) -> Any:
            if next(steps, None) is None:
                raise RecursionError
            return keyword(*given)

        return step

    def pattern(_validator: Any, expression: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not _may_match(expression, value):
            yield ValidationError("no match")

    dialect = validators.validator_for(schema, Draft202012Validator)
    keywords = {**dialect.VALIDATORS, "pattern": pattern, "uniqueItems": lambda *_: ()}  # that one is quadratic
    bounded = validators.extend(dialect, {name: counted(keyword) for name, keyword in keywords.items()})
    return bounded(_tamed(schema), registry=Registry())  # an empty registry fetches nothing


def _may_match(expression: str, text: str) -> bool:
    """In linear time. An expression that needs backtracking is left to the server."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=expression)).isinstance_python(text)
    except SchemaError:
        return True


def _tamed(part: Any) -> Any:
    """Without what would escape the bounds: a switch to another dialect, and expressions that match names."""
    if isinstance(part, list):
        return [_tamed(item) for item in part]
    if not isinstance(part, dict):
        return part
    dropped = {"$schema"} if isinstance(part.get("$schema"), str) else set()
    if "patternProperties" in part:
        dropped |= {"patternProperties", "additionalProperties", "unevaluatedProperties"}
    return {name: _tamed(value) for name, value in part.items() if name not in dropped}
