"""A tool's `params`: the arguments that it takes, each with its type."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from sayso_gate.model.amounts import amount_of
from sayso_gate.model.errors import Invalid
from sayso_gate.model.json import Json

_OPTIONAL = "?"
_MOST_CAUSES = 10
_TYPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "string": ("text", lambda value: isinstance(value, str)),
    "integer": ("a whole number", lambda value: type(value) is int or (type(value) is float and value.is_integer())),
    "number": ('a number, or decimal text such as "12.50"', lambda value: amount_of(value) is not None),
    "boolean": ("true or false", lambda value: isinstance(value, bool)),
}


def check_type(written: str) -> str:
    if type_in(written) not in _TYPES:
        raise ValueError(f'the types are {", ".join(_TYPES)}; mark an optional one like "string{_OPTIONAL}"')
    return written


def type_in(written: str) -> str:
    return written.removesuffix(_OPTIONAL)


def is_required(written: str) -> bool:
    return not written.endswith(_OPTIONAL)


def json_schema(params: Mapping[str, str] | None) -> Json:
    """For a model to read. It leaves out that a number may be decimal text, since some hosts take no unions."""
    if params is None:
        return {"type": "object", "properties": {}, "additionalProperties": True}
    return {
        "type": "object",
        "properties": {name: {"type": type_in(written)} for name, written in params.items()},
        "required": [name for name, written in params.items() if is_required(written)],
        "additionalProperties": False,
    }


def params_in(schema: Json) -> dict[str, str]:
    """Those properties of a remote tool's JSON Schema that have exactly one of these types, null aside."""
    params, properties, required = {}, schema.get("properties"), schema.get("required")
    for name, described in properties.items() if isinstance(properties, dict) else ():
        match [kind for kind in _types_in(described) if kind != "null"]:
            case [str(kind)] if kind in _TYPES:
                params[name] = kind if isinstance(required, list) and name in required else kind + _OPTIONAL
    return params


def _types_in(described: object) -> list[object]:
    match described:
        case {"type": list(kinds)}:
            return kinds
        case {"type": kind}:
            return [kind]
        case {"anyOf": list(choices)}:
            return [choice.get("type") if isinstance(choice, dict) else None for choice in choices]
    return []


def require_fit(params: Mapping[str, str] | None, args: Json) -> None:
    """Refuses arguments that are missing, unknown or of another type. A tool without `params` takes any."""
    if params is not None and (found := dict(islice(misfits(params, args), _MOST_CAUSES))):
        raise Invalid("bad_args", f"{unfit(found)}.", field=next(iter(found)))


def unfit(causes: Mapping[str, str]) -> str:
    listed = "; ".join(f"{name} {cause}" for name, cause in islice(causes.items(), _MOST_CAUSES))
    return f"The arguments do not fit the tool's params: {listed}"


def misfits(params: Mapping[str, str], args: Json) -> Iterator[tuple[str, str]]:
    for name, written in params.items():
        if not is_required(written) and args.get(name) is None:
            continue
        wanted, fits = _TYPES[type_in(written)]
        if name not in args:
            yield name, "is missing"
        elif not fits(args[name]):
            yield name, f"must be {wanted}"
    for name in args:
        if name not in params:
            yield name[:80], f"is unknown (it takes {', '.join(params) or 'none'})"
