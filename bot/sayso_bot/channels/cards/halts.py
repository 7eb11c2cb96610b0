"""What people are told after a halt or a resume, on every channel."""

from collections.abc import Iterable

from sayso_gate.model.halt import Halt

HALT_EFFECT = "Open requests have ended, and new ones are denied. An action that has already started is not stopped."
RESUME_EFFECT = "What the halt ended must be asked again."


def resumed(lifted: Iterable[Halt]) -> str:
    subjects = ", ".join(dict.fromkeys(halt.subject for halt in lifted))
    return f"Lifted the halt on {subjects}" if subjects else "There was no halt to lift"
