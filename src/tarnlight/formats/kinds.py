"""The kinds of output and what each can hold. The command line checks these before it imports NumPy."""

import math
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


def check_size(path: Path, size: tuple[int, int]) -> None:
    """Refuses a picture that the format of `path` cannot hold."""
    suffix = path.suffix.lower()
    longest = 16384 if suffix in VIDEO_SUFFIXES else 65500 if suffix in (".jpg", ".jpeg") else math.inf
    if max(size) > longest:
        raise InputError(f"size: {size[0]}x{size[1]} is too large for {path}; keep each side to {longest} or less")


def check_fps(fps: float, path: Path | None = None) -> None:
    """Refuses a frame rate that is not one, or that the format of `path` cannot hold."""
    # A GIF counts in hundredths of a second, and players stretch a frame that lasts less than two of them.
    most = 50 if path and path.suffix.lower() == ".gif" else 1000
    if not 0.01 <= fps <= most:
        where = f" for {path}" if path else ""
        raise InputError(f"fps: {fps:g} is not allowed{where}; use a number from 0.01 to {most}")
