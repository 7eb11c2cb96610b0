"""The hook's options. They are kept in a file, because Codex stops trusting a hook whose command line changes."""

import json
import os
from typing import NamedTuple

LONGEST_WAIT = 86_400
"""In seconds. The host's timeout for the hook must be longer, because at that timeout it runs the call."""


class Options(NamedTuple):
    every_call: bool = False
    """Whether each call is put to the gate, and not only those that the host would ask its user about."""
    wait: float | None = None
    """Seconds to wait for a person. None waits as long as the request lives."""


def read_options(file: str | os.PathLike[str]) -> Options:
    """A file that is missing or broken means every call, so that damage to it lets nothing more through."""
    try:
        with open(file, "rb") as opened:
            saved = json.load(opened)
        every_call, wait = saved["every_call"], saved.get("wait")
    except (OSError, ValueError, LookupError, TypeError):
        return Options(every_call=True)
    is_wait = wait is None or (type(wait) in (int, float) and 0 <= wait <= LONGEST_WAIT)
    return Options(every_call, wait) if isinstance(every_call, bool) and is_wait else Options(every_call=True)


def write_options(file: os.PathLike[str], options: Options) -> None:
    os.makedirs(os.path.dirname(file), mode=0o700, exist_ok=True)
    with open(f"{file}.new", "w") as draft:  # A hook that starts meanwhile must not read half a file.
        draft.write(json.dumps(options._asdict()) + "\n")
    os.replace(draft.name, file)
