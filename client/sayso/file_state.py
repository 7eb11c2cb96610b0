"""The state of files as preconditions, so that an approval goes stale when a file changes during the wait."""

import os
import stat
from collections.abc import Mapping

from sayso.digest import digest_of
from sayso.secret_paths import is_secret

_LARGEST_HASHED = 8 * 1024 * 1024
_DIGEST_SHOWN = len("sha256:") + 24


def file_states(paths: Mapping[str, str]) -> dict[str, str] | None:
    """By the same names, for the paths that are files now. One that appears or vanishes is thus a change too."""
    return {name: state for name, path in paths.items() if (state := _state_of(path))} or None


def _state_of(path: str) -> str | None:
    try:
        real = os.path.realpath(path)
        status = os.stat(real)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    # A hash on a card would let its readers test guesses at a secret. A second link's name may be a secret's.
    may_hash = status.st_size <= _LARGEST_HASHED and status.st_nlink == 1 and not is_secret(real, dot_names=False)
    if may_hash and status.st_size:
        try:
            with open(real, "rb") as file:  # noqa: PTH123
                return f"{status.st_size} bytes, {digest_of(file.read(_LARGEST_HASHED))[:_DIGEST_SHOWN]}"
        except OSError:
            pass
    return f"{status.st_size} bytes, changed at {status.st_ctime_ns}"
