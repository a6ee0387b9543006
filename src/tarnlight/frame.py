"""Rendered frames, and the files that they go to."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats import stills
from tarnlight.formats.kinds import PASSES, STILL_SUFFIXES, VIDEO_SUFFIXES, check_fps, check_pass, chosen_passes
from tarnlight.formats.output import output_path
from tarnlight.formats.video import write_video
from tarnlight.scene.errors import InputError

if TYPE_CHECKING:
    from tarnlight.render.interpolation.interpolator import Traced

__all__ = ["PASSES", "Frame", "Video"]


class Frame:
    """One picture of a world at `time` seconds. Arrays are [row, column, channel], with row 0 at the top."""

    def __init__(
        self,
        time: float,
        passes: Mapping[str, NDArray[Any]],
        picture: Callable[[], NDArray[np.uint8]],
        traced: "Traced | None" = None,
        is_interpolated: bool = False,
    ) -> None:
        self.time, self.is_interpolated = time, is_interpolated
        self.traced = traced
        """For `World.interpolate`."""
        self._passes = passes
        self._picture = picture

    def __getitem__(self, name: str) -> NDArray[Any]:
        """One of `PASSES`."""
        check_pass(name)
        if name not in self._passes:
            remedy = "read it from a traced frame" if self.is_interpolated else "render it with labels=True"
            raise InputError(f"{name}: this frame has only color; {remedy}")
        return self._passes[name]

    @cached_property
    def picture(self) -> NDArray[np.uint8]:
        """Tone-mapped sRGB [rows, columns, 3]."""
        return self._picture()

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels."""
        rows, columns, _ = self.picture.shape
        return columns, rows

    def continues(self, earlier: "Frame") -> bool:
        """Whether both have labels, and this was rendered next after `earlier`, at its size and with no cut."""
        first, second = earlier.traced, self.traced
        if first is None or second is None or not (first.is_labelled and second.is_labelled):
            return False
        return second.follows(first) and not second.is_cut

    def _repr_png_(self) -> bytes:
        """Shows it in a notebook."""
        return stills.png_bytes(self.picture)

    def save(self, path: str | os.PathLike[str], passes: Iterable[str] | None = None) -> None:
        """Writes the picture to .png or .jpg, or `passes` to .npz (all by default) or .exr (`color` by default)."""
        target = output_path(path, STILL_SUFFIXES)
        names = chosen_passes(target, passes)
        names = tuple(name for name in names if passes is not None or name in self._passes)
        if write := {".npz": stills.write_npz, ".exr": stills.write_exr}.get(target.suffix.lower()):
            write(target, {name: self[name] for name in names})
        else:
            stills.write_picture(target, self.picture)


class Video:
    """Streams frames to .mp4, .webm or .gif. The file appears when the `with` block ends without an exception."""

    def __init__(self, path: str | os.PathLike[str], fps: float = 30) -> None:
        self.path = output_path(path, VIDEO_SUFFIXES)
        check_fps(fps, self.path)
        self.fps = float(fps)
        self._append: Callable[[NDArray[np.uint8]], None] | None = None

    def __enter__(self) -> Self:
        self._writer = write_video(self.path, self.fps)
        self._append = self._writer.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._append = None
        self._writer.__exit__(*exception)

    def add(self, frame: Frame) -> None:
        if self._append is None:
            raise InputError(f"{self.path}: the video is not open; add frames within `with Video(...) as video:`")
        self._append(frame.picture)
