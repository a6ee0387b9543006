"""Silence for native libraries that print their complaints themselves, beside the one line that a user should get."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def muted(descriptor: int = 2) -> Iterator[None]:
    """Discards what any thread writes to a file descriptor, standard error by default; keep the block short."""
    saved = os.dup(descriptor)
    try:
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), descriptor)
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)
