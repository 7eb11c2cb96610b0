"""The sign that long work is going on."""

import threading

from sayso_bot.cli import progress


def test_short_work_shows_nothing(capsys):
    with progress.progress_shown("Copying"):
        pass
    assert capsys.readouterr().err == ""


def test_long_work_names_its_stage_on_stderr(monkeypatch):
    lines, shown = [], threading.Event()

    def echo(line, *, err, nl):
        lines.append((line.partition(" (")[0], err, nl))
        shown.set()

    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LOG_LINES", 0.001)
    monkeypatch.setattr(progress.click, "echo", echo)
    with progress.progress_shown("Copying"):
        shown.wait()
    assert lines[0] == ("sayso: Copying", True, True)
