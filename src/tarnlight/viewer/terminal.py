"""The viewer's dealings with the terminal that started it."""

import os
import signal
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager


def announce(url: str, browser: bool) -> None:
    print(f"Open {url}", flush=True)
    # With no display, a browser for the terminal would start and take it over.
    if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds a first Ctrl-C back until the block ends, so that it leaves no step half done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held = []

    def hold(*_: object) -> None:
        held.append(signal.signal(signal.SIGINT, previous))

    previous = signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if held:
        signal.raise_signal(signal.SIGINT)
