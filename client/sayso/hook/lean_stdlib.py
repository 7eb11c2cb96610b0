"""What the hook needs of `sayso.stdlib`. The real modules would add half to the time of every tool call."""

# mypy: ignore-errors
# ruff: noqa: F401

import _signal as signal
import marshal
import sys

try:
    from _datetime import datetime

    from sayso.hook import lean_json as json

    # Python's own is slower than OpenSSL's, but loads at once, and the hook hashes little.
    if sys.version_info >= (3, 12):
        from _sha2 import sha256
    else:
        from _sha256 import sha256
except ImportError:  # Some builds of Python leave them out.
    import json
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


class NamedTuple(tuple):
    """Unlike the real one, it compiles no code for each class."""

    def __init_subclass__(cls):
        cls._fields = tuple(cls.__annotations__)
        cls._defaults = {field: vars(cls)[field] for field in cls._fields if field in vars(cls)}
        for at, field in enumerate(cls._fields):
            setattr(cls, field, property(lambda self, at=at: self[at]))

    def __new__(cls, *values, **named):
        given = cls._defaults | dict(zip(cls._fields, values, strict=False)) | named
        if len(values) > len(cls._fields) or given.keys() != set(cls._fields):
            raise TypeError(f"{cls.__name__} has the fields {cls._fields}")
        return super().__new__(cls, map(given.get, cls._fields))

    def _asdict(self):
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, **changes):
        return type(self)(**self._asdict() | changes)


class _ImportedOnUse:
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return getattr(__import__(self._module), name)


re, fnmatch = _ImportedOnUse("re"), _ImportedOnUse("fnmatch")


def deepcopy(json_value):
    return marshal.loads(marshal.dumps(json_value))
