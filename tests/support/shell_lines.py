"""What the shell reader makes of a line, for the tests of what is learned without a standing grant."""

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.grants import read_line


def cover_line(line, **place):
    """Raises `Unlearnable` unless each part has a pattern."""
    read = read_line(line, **place)
    if not all(part.pattern for part in read.parts):
        raise Unlearnable(read.never or "only a grant covers it")
    return read.coverage
