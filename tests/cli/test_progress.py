import logging
import sys
import time

import pytest

from tarnlight import InputError
from tarnlight.cli import progress

log = logging.getLogger("tarnlight")


def test_time_left_follows_the_pace_so_far():
    task = progress.Task("Rendering", started=100, done_at_start=1, done=2, total=5, updated=130)
    assert task.status(now=140) == "40%, 01:20 left"
    assert task._replace(done=1).status(now=4000) == "20%, 1:05:00 so far"


@pytest.mark.parametrize("terminal", [False, True])
def test_long_task_shows_without_further_calls(capsys, monkeypatch, terminal):
    for name in ("BAR_DELAY", "LINE_DELAY", "LINE_INTERVAL"):
        monkeypatch.setattr(progress, name, 0.01)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    shown, deadline = "", time.monotonic() + 10
    with progress.showing_progress() as tell:
        log.info("Using the [cpu].")
        tell("Compiling kernels", 0, 4)
        tell("Compiling kernels", 1, 4)
        while "left" not in shown and time.monotonic() < deadline:
            time.sleep(0.02)
            shown += capsys.readouterr().err
    assert all(part in shown for part in ("Using the [cpu].", "Compiling kernels", "25%", "left"))
    assert ("\x1b" in shown) == terminal


def test_notice_is_told_once_and_not_beside_a_refusal(capsys):
    with progress.showing_progress():
        log.info("Using the CPU.")
        log.info("Using the CPU.")
    assert capsys.readouterr().err == "Using the CPU.\n"
    with pytest.raises(InputError), progress.showing_progress():
        log.info("Using the CPU.")
        raise InputError
    assert capsys.readouterr().err == ""
