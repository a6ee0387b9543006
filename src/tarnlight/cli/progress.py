"""Progress on standard error: bars on a terminal, and otherwise a plain line now and then."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

BAR_DELAY = 0.4  # seconds; a task that ends sooner would only flicker
LINE_DELAY = 3.0
LINE_INTERVAL = 5.0


class Task(NamedTuple):
    name: str
    started: float
    done_at_start: float
    done: float
    total: float
    updated: float

    def status(self, now: float) -> str:
        share, gained = self.done / self.total, self.done - self.done_at_start
        if gained <= 0:
            return f"{share:.0%}, {_clock(now - self.started)} so far"
        end = self.updated + (self.total - self.done) * (self.updated - self.started) / gained
        return f"{share:.0%}, {_clock(max(end - now, 1))} left"


class Tasks(logging.Handler):
    """What is running, and the notices logged so far. Notices wait, so that a bad input gives only its own line."""

    def __init__(self) -> None:
        super().__init__()
        self._running: dict[str, Task] = {}
        self._notices: list[str] = []
        self._told = 0

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._notices:
            self._notices.append(message)

    def update(self, name: str, done: float, total: float) -> None:
        now, before = time.monotonic(), self._running.get(name)
        if done >= total:
            self._running.pop(name, None)
        elif before and before.done <= done:
            self._running[name] = before._replace(done=done, total=total, updated=now)
        else:
            self._running[name] = Task(name, now, done, done, total, now)

    def older_than(self, seconds: float) -> list[Task]:
        return [task for task in self._running.copy().values() if time.monotonic() - task.started >= seconds]

    def untold_notices(self) -> list[str]:
        return self._notices[self._told :]

    def tell_notices(self) -> None:
        for notice in self.untold_notices():
            print(notice, file=sys.stderr)
            self._told += 1


@contextmanager
def showing_progress() -> Iterator[Callable[[str, float, float], None]]:
    """Gives the `progress` callback that a World takes."""
    tasks, log = Tasks(), logging.getLogger("tarnlight")
    level = log.level
    log.addHandler(tasks)
    log.setLevel(logging.INFO)
    try:
        with _bars(tasks) if sys.stderr.isatty() else _lines(tasks):
            yield tasks.update
    finally:
        log.removeHandler(tasks)
        log.setLevel(level)
    tasks.tell_notices()


@contextmanager
def _bars(tasks: Tasks) -> Iterator[None]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def draw() -> Any:
        table = Table.grid(padding=(0, 2))
        for task in tasks.older_than(BAR_DELAY):
            table.add_row(Text(task.name), ProgressBar(task.total, task.done, 30), task.status(time.monotonic()))
        return Group(*map(Text, tasks.untold_notices()), table)

    with Live(console=Console(stderr=True), get_renderable=draw, transient=True, redirect_stdout=False):
        yield


@contextmanager
def _lines(tasks: Tasks) -> Iterator[None]:
    finished = threading.Event()

    def tell() -> None:
        while not finished.wait(LINE_INTERVAL):
            if running := tasks.older_than(LINE_DELAY):
                tasks.tell_notices()
                print("; ".join(f"{task.name}: {task.status(time.monotonic())}" for task in running), file=sys.stderr)

    thread = threading.Thread(target=tell, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
