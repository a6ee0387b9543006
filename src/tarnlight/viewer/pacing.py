"""Shares a frame's time between the simulation and the picture."""

import math
import statistics

from tarnlight.physics.movers import LONGEST_SUBSTEP

SIMULATED_SHARE = 0.5  # of the wall's time, at most
LONGEST_STEP = 0.1  # seconds; whatever more is owed is dropped
RUNG = 2**-0.25  # of a picture's sides, from one size to the next
FEWEST_PIXELS = 96 * 54
JUDGED_BY, SETTLING = 5, 2  # frames, and those after a change of size that say nothing
LONG = 0.25  # seconds: frames are judged over as long, and two that each take longer are enough
CALM = 6  # still passes before a larger picture is begun
LONGEST_REFINING = 0.6  # seconds a pass, for which an input may have to wait


class Clock:
    """Keeps up with the wall where it can, and otherwise runs in slow motion."""

    def __init__(self) -> None:
        self._owed = self._debt = 0.0
        self._cost = 0.0  # seconds of the wall for a simulated one

    def allow(self, elapsed: float, frame: float) -> float:
        """The seconds to simulate in a frame that should take `frame`; none while a costly step is being paid off."""
        longest = min(max(SIMULATED_SHARE * frame / max(self._cost, 1e-3), LONGEST_SUBSTEP), LONGEST_STEP)
        self._owed, self._debt = min(self._owed + elapsed, longest), max(self._debt - SIMULATED_SHARE * elapsed, 0.0)
        if self._debt > SIMULATED_SHARE * frame / 4:
            return 0.0
        seconds, self._owed = self._owed, 0.0
        return seconds

    def charge(self, seconds: float, took: float) -> None:
        took = min(took, 1.0)  # a step that compiled is not paid for in full
        self._cost += 0.25 * (took / max(seconds, LONGEST_SUBSTEP) - self._cost)
        self._debt += took


class Sizer:
    """Sizes lie on a ladder, since each change rebuilds the renderer's buffers and starts its history again."""

    def __init__(self, pixels: float) -> None:
        self._moving = self._pixels = pixels  # the most while things move, and at present
        self._times: list[tuple[float, float]] = []
        self._size, self._whole = (0, 0), 1
        self._patience = 3 * JUDGED_BY

    @property
    def is_new(self) -> bool:
        """The size, whose first picture has no history whether or not anything has moved."""
        return not self._times

    @property
    def is_worth_showing(self) -> bool:
        """A larger picture waits until it is about as clean as the last."""
        return self._pixels == self._moving or len(self._times) > SETTLING

    def size(self, full: tuple[int, int], is_disturbed: bool) -> tuple[int, int]:
        if is_disturbed:
            self._pixels = self._moving
        self._whole = full[0] * full[1]
        scale = RUNG ** math.ceil(max(math.log(self._pixels / self._whole, RUNG**2), 0) - 1e-6)
        size = max(round(full[0] * scale), 1), max(round(full[1] * scale), 1)
        if size != self._size:
            self._size, self._times = size, []
        return size

    def judge(self, drawing: float, other: float, frame: float, stillness: int) -> None:
        """A frame that should take `frame` seconds spent some on `drawing`, and some on `other` things."""
        self._times = [*self._times[-SETTLING - 8 * self._patience :], (drawing, other)]
        times, pixels = self._times[SETTLING:], self._size[0] * self._size[1]
        if self._pixels != self._moving and len(self._times) > 1 and stillness <= 1:
            self._pixels = self._moving
        needed = JUDGED_BY if stillness > 1 else max(JUDGED_BY, round(LONG / frame))
        recent = [drawing for drawing, _ in times[-needed:]]
        is_urgent = stillness <= 1 and len(recent) > 1 and min(recent[-2:]) > max(3 * frame, LONG)
        if len(times) < needed and not is_urgent:
            return
        cost = min(recent[-2:]) if is_urgent else statistics.median(recent)
        if stillness >= CALM:
            if (most := min(pixels * min(LONGEST_REFINING / cost, 8), self._whole)) >= min(
                pixels / RUNG**2, self._whole
            ):
                self._pixels = max(most, self._pixels)
        elif stillness <= 1:
            *others, _ = sorted(other for _, other in times[-self._patience :])  # one stall says nothing of the rest
            spare = max(frame - statistics.fmean([*others, others[-1]]), frame / 3) / cost
            if spare < 0.92 and pixels > FEWEST_PIXELS:
                self._moving, self._patience = max(pixels * spare, FEWEST_PIXELS), min(2 * self._patience, 120)
            elif spare > 1.45 and len(times) >= self._patience and pixels < self._whole:
                self._moving = 0.99 * pixels * max(0.9 * spare, 1.45)
            self._pixels = self._moving
