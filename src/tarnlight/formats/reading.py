"""What every reader does about a file that is missing, of another kind, or damaged."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from tarnlight.scene.checks import check_suffix, suffix_of
from tarnlight.scene.errors import InputError, naming


@contextmanager
def reading(path: Path, suffixes: Collection[str]) -> Iterator[bytes]:
    """Gives a file's bytes, and turns a failure to decode them into an InputError that names it."""
    with decoding(path, suffixes):
        yield path.read_bytes()


@contextmanager
def decoding(path: Path, suffixes: Collection[str]) -> Iterator[None]:
    """As `reading`, for a reader that opens the file itself."""
    with naming(path):
        check_suffix(path, suffixes)
        try:
            path.open("rb").close()
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror}); correct the path") from None
        try:
            yield
        except (InputError, ImportError, MemoryError):
            raise
        except Exception as error:  # decoders meet damage with whatever their arithmetic raises
            raise InputError(f"is damaged, or not in the {suffix_of(path)} format; export it again") from error


def text_of(data: bytes) -> str:
    """Only names and comments can be other than ASCII, and a name keeps its very bytes."""
    return data.decode("utf-8-sig", "surrogateescape")
