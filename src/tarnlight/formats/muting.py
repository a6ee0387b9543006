"""Silence for native libraries that print their complaints themselves, beside the one line that a user should get."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

STDERR = 2


@contextmanager
def muted() -> Iterator[None]:
    """Discards what any thread writes to the descriptor of standard error, so keep the block short."""
    saved = os.dup(STDERR)
    try:
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), STDERR)
        yield
    finally:
        os.dup2(saved, STDERR)
        os.close(saved)
