"""The two failures that a user is told about in one line."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something in a scene, a file or an argument cannot be used; the message names the key and the remedy."""


class SimulationError(RuntimeError):
    """The simulation cannot go on; the message says when and why."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Puts `source`, a file or a key, at the head of any InputError raised within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def listed(words: Collection[str], conjunction: str = "or") -> str:
    """`a, b or c`."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def suggestion(word: str, known: Collection[str]) -> str:
    """The remedy for a `word` that is not among the `known` ones."""
    by_lower_case = {name.lower(): name for name in known}
    if nearest := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"did you mean {by_lower_case[nearest[0]]}?"
    return f"use {listed(known)}" if 0 < len(known) <= 20 else "check the spelling"


def label(name: object, index: int) -> str:
    """How a key path refers to an entry of a list: by its name where it has one."""
    return name if isinstance(name, str) and name and name.isprintable() else str(index)
