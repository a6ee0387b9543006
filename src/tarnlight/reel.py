"""A world's frames in their order: which follows which, where the cuts are, and what lies between them."""

import numbers
from collections.abc import Callable

from tarnlight.compute.machine import Machine
from tarnlight.frame import Frame
from tarnlight.optics.lens import Pose
from tarnlight.render.film import Print
from tarnlight.render.interpolation.interpolator import Interpolator, Take, Traced
from tarnlight.render.renderer import Shot
from tarnlight.scene.errors import InputError
from tarnlight.scene.types import Camera


class Reel:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._last: Take | None = None
        self._camera: Camera | None = None
        self._is_cut = False
        self._interpolator: Interpolator | None = None

    def cut(self) -> None:
        """The next frame does not carry on from the last."""
        self._is_cut = True

    def add(self, passes: Print, shot: Shot, camera: Camera, jumps: Callable[[Pose, Pose], bool]) -> Frame:
        """A camera that an edit makes jump has cut. One that orbits has not, however fast."""
        take, last = Take(shot.size, shot.lens, shot.time), self._last
        last = last if last and last.size == take.size else None
        is_cut = last is None or self._is_cut or (camera != self._camera and jumps(take.lens, last.lens))
        self._last, self._camera, self._is_cut = take, camera, False
        return Frame(shot.time, passes, passes.picture, Traced(passes, take, last, is_cut))

    def between(self, earlier: Frame, later: Frame, share: float) -> Frame:
        first, second = _traced("earlier", earlier), _traced("later", later)
        if not second.follows(first):
            raise InputError("later: its motion is not from earlier; pass two frames of one size, rendered in a row")
        if not isinstance(share, float | numbers.Real) or not 0 < float(share) < 1:
            raise InputError(f"share: {share!r} does not lie between the frames; give a number above 0 and below 1")
        time, size = earlier.time + float(share) * (later.time - earlier.time), second.take.size
        if second.is_cut:
            return Frame(time, {"color": earlier["color"]}, first.passes.picture, is_interpolated=True)
        if self._interpolator is None or self._interpolator.size != size:
            self._interpolator = None  # so that the two are never in memory together
            self._interpolator = Interpolator(self._machine, size)
        made = self._interpolator.between(first, second, float(share))
        return Frame(time, made, made.picture, is_interpolated=True)


def _traced(key: str, frame: Frame) -> Traced:
    if not isinstance(frame, Frame) or frame.traced is None:
        raise InputError(f"{key}: is not a traced frame; pass one that render() returned")
    if not frame.traced.is_labelled:
        raise InputError(f"{key}: this frame has no motion or depth; render it with labels=True")
    return frame.traced
