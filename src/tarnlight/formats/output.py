"""Output files that appear whole or not at all."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tarnlight.scene.checks import IMAGE_SUFFIXES, UNSUPPORTED_SUFFIXES, VOXEL_SUFFIXES, check_suffix
from tarnlight.scene.errors import InputError, naming


def output_path(name: str | os.PathLike[str], suffixes: Collection[str] | None) -> Path:
    """The path that `name` stands for, once it is known to be of a kind and in a place that can be written."""
    path = Path(os.path.expanduser(name))
    with naming(name):
        if suffixes:
            check_suffix(path, suffixes)
        if os.path.isdir(path):
            raise InputError("is a folder; name a file")
        if not os.path.isdir(path.parent):
            raise InputError(f"there is no folder {path.parent}; create it first")
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"the folder {path.parent} is not writable; choose another")
    return path


def state_path(name: str | os.PathLike[str]) -> Path:
    """As `output_path`, for a saved state. It may have any name but that of a scene or of one of its files."""
    path = output_path(name, None)
    if path.suffix.lower() in (".toml", *VOXEL_SUFFIXES, *IMAGE_SUFFIXES, *UNSUPPORTED_SUFFIXES):
        raise InputError(f"{name}: a saved state is not a {path.suffix} file; name it {path.stem}.state")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` if the block ends without an exception."""
    target = path.resolve()  # a link keeps pointing at the output
    with TemporaryDirectory(dir=target.parent, prefix=".tarnlight-") as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(target)
