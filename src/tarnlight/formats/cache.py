"""The folder for files that can be made again."""

import os
from pathlib import Path

from tarnlight.formats.output import replacing


def cache_path(name: str) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("TARNLIGHT_CACHE") or Path(home, "tarnlight"), name).absolute()


def store(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(data)
