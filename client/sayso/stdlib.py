"""Parts of the standard library that are slow to import. The modules that the hook loads take them from here.

In the hook's own process, `hook/lean_stdlib.py` stands in for this module. Its types are placeholders, so those modules
also postpone their annotations.
"""

import fnmatch
import json
import re
import signal
from copy import deepcopy
from datetime import datetime
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, TypeAlias, TypedDict, TypeVar, Unpack

__all__ = [
    "TYPE_CHECKING", "Any", "Literal", "NamedTuple", "NoReturn", "TypeAlias", "TypeVar", "TypedDict", "Unpack",
    "datetime", "deepcopy", "fnmatch", "json", "re", "sha256", "signal",
]  # fmt: skip
