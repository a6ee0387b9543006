"""The files that a model names: its buffers, pictures and lists of materials."""

import os
import unicodedata
from pathlib import Path, PureWindowsPath

from tarnlight.formats.finishes import Picture
from tarnlight.scene.errors import InputError

OUTSIDE = "move it in, or allow that with --outside, or with outside = true in its shape"


class Companions:
    """Reads them from the model's folder, or from anywhere on this machine if it may go `outside`."""

    def __init__(self, model: Path, outside: bool) -> None:
        self._folder, self._outside = model.absolute().parent, outside
        self.files: dict[str, bytes] = {}
        """What has been read, by path."""

    def find(self, name: str, start: Path | None = None) -> Path:
        """`name` may be written as on Windows. It starts at the model's folder by default."""
        name, start = name.replace("\\", "/"), start or self._folder
        # Exporters often keep the path that a file had on their own machine, whose end may lie beside the model.
        parts = PureWindowsPath(name).parts[1:]
        named, *copies = (
            Path(os.path.normpath(Path(start, *it))) for it in ([name], *(parts[n:] for n in range(len(parts))))
        )
        for path in named, *copies:
            if self._is_allowed(path) and os.path.isfile(found := _in_any_case(path)) and self._is_allowed(found):
                return found
        if not self._is_allowed(named):
            raise InputError(f"{name!r} lies outside the model's folder; {OUTSIDE}")
        raise InputError(f"{name!r} is missing; put it beside the model")

    def read(self, path: Path) -> bytes:
        try:
            return self.files.setdefault(str(path), path.read_bytes())
        except OSError as error:
            raise InputError(f"{path.name!r} cannot be read ({error.strerror}); check its permissions") from None

    def picture(self, name: str, start: Path | None = None) -> Picture:
        try:
            return Picture(repr(name), self.read(self.find(name, start)))
        except InputError as error:
            return Picture(repr(name), error)

    def _is_allowed(self, path: Path) -> bool:
        if str(path).startswith(("//", "\\\\")) or "\0" in str(path):  # the first is a share on the network
            return False
        return self._outside or Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self._folder))


def _in_any_case(path: Path) -> Path:
    """Names that were written on Windows or macOS need not match in case, or in how accents are stored."""
    if os.path.exists(path) or path == path.parent:
        return path
    folder = _in_any_case(path.parent)
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return folder / next((name for name in names if _folded(name) == _folded(path.name)), path.name)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
