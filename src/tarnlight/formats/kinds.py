"""The kinds of output and what each can hold. The command line checks these before it imports NumPy."""

from collections.abc import Iterable
from pathlib import Path

from tarnlight.scene.errors import InputError, listed

PASSES = ("color", "depth", "opaque_depth", "normal", "albedo", "id", "motion")
STILL_SUFFIXES = (".png", ".jpg", ".jpeg", ".exr", ".npz")
VIDEO_SUFFIXES = (".mp4", ".webm", ".gif")


def check_pass(name: str) -> None:
    if name not in PASSES:
        raise InputError(f"passes: there is no pass {name!r}; use {listed(PASSES)}")


def chosen_passes(path: Path, passes: Iterable[str] | None) -> tuple[str, ...]:
    """The passes to write to `path`, given those asked for."""
    suffix = path.suffix.lower()
    if passes is None:
        return PASSES if suffix == ".npz" else ("color",)
    names = (passes,) if isinstance(passes, str) else tuple(dict.fromkeys(passes))
    for name in names or ("",):
        check_pass(name)
    if names != ("color",) and suffix not in (".npz", ".exr"):
        raise InputError(f"passes: {path} can hold only color; write .npz or .exr")
    return names
