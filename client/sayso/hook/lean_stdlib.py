"""What the hook needs of `sayso.stdlib`. The real modules would add a quarter to the time of every tool call."""

# mypy: ignore-errors
# ruff: noqa: F401

import _signal as signal
import marshal
import sys
from collections import namedtuple

try:
    from _datetime import datetime

    # Python's own is slower than OpenSSL's, but loads at once, and the hook hashes little.
    if sys.version_info >= (3, 12):
        from _sha2 import sha256
    else:
        from _sha256 import sha256
except ImportError:  # Some builds of Python leave them out.
    from datetime import datetime
    from hashlib import sha256

TYPE_CHECKING = False
Any = NoReturn = TypeAlias = object
Literal = Unpack = tuple  # Any type that takes a subscript will do.


def TypeVar(name):
    return object


class TypedDict(dict):
    def __init_subclass__(cls, total=True):
        pass


class _NamedTupleType(type):
    def __new__(cls, name, bases, body):
        if not bases:
            return super().__new__(cls, name, bases, body)
        fields = body["__annotations__"]
        defaults = [body.pop(field) for field in fields if field in body]
        return type(name, (namedtuple(name, fields, defaults=defaults),), body)


class NamedTuple(metaclass=_NamedTupleType):
    pass


def deepcopy(json_value):
    return marshal.loads(marshal.dumps(json_value))
