"""The buffers and programs that interpolate pictures of one size."""

from dataclasses import dataclass

import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.optics.lens import Pose
from tarnlight.render.film import FIELDS, Film, Print
from tarnlight.render.interpolation import blending, guesses, tracks

READ = "color", "picture", "depth", "opaque_depth", "id", "motion"
MADE = "color", "picture"
PIXEL_BYTES = 2 * (35 + 25) + 16 + 2 * 15


@dataclass(frozen=True, eq=False)
class Take:
    """How a frame was traced."""

    size: tuple[int, int]
    lens: Pose
    time: float


@dataclass(frozen=True, eq=False)
class Traced:
    """A frame's passes, and the takes that its `motion` joins."""

    passes: Print
    take: Take
    previous: Take | None  # that its world traced, if that was of the same size
    is_cut: bool  # from that one

    @property
    def is_labelled(self) -> bool:
        return "motion" in self.passes

    def follows(self, other: "Traced") -> bool:
        return self.previous is other.take


def _film(machine: Machine, names: tuple[str, ...], pixels: int) -> Film:
    film = Film()
    for name in names:
        setattr(film, name, machine.zeros(pixels, FIELDS[name]))
    return film


class Interpolator:
    def __init__(self, machine: Machine, size: tuple[int, int]) -> None:
        pixels = size[0] * size[1]
        machine.require_memory(PIXEL_BYTES * pixels, "size", "interpolation", "use a smaller size")
        self.size, self._machine = size, machine
        self._shutter, self._made = Mailbox(machine, tracks.Shutter), _film(machine, MADE, pixels)
        self._tracked: Take | None = None
        self._pair = pair = tracks.Pair()
        pair.size, pair.pixels, pair.shutter = wp.vec2i(*size), pixels, self._shutter.array
        pair.film = _film(machine, READ, 2 * pixels)
        pair.tracks, pair.bids = machine.zeros(2 * pixels, wp.vec4), machine.zeros(2 * pixels, wp.int64)
        pair.fringes = machine.zeros(2 * pixels, wp.uint8)
        misfits = machine.zeros(pixels, wp.vec4)
        self._tracking, self._blending = Program(machine, "interpolation"), Program(machine, "interpolation")
        with self._tracking.stage("interpolation"):
            self._shutter.send(self._tracking)
            self._tracking.call(pair.bids.zero_)
            self._tracking.spread(tracks.track_later, pixels, pair)
            self._tracking.spread(tracks.track_earlier, pixels, pair)
            self._tracking.spread(tracks.find_fringes, 2 * pixels, pair)
        with self._blending.stage("interpolation"):
            self._shutter.send(self._blending)
            self._blending.call(pair.bids.zero_)
            for layer in tracks.FRONT, tracks.BACK:
                self._blending.spread(blending.land, 2 * pixels, pair, layer)
            self._blending.spread(guesses.try_guesses, pixels, pair, misfits)
            self._blending.spread(blending.blend, pixels, pair, misfits, self._made)
        machine.compile([*self._blending.kernels(), *self._tracking.kernels()])

    def between(self, earlier: Traced, later: Traced, share: float) -> Print:
        """For a frame and the one that follows it with no cut."""
        self._shutter["share"] = share
        if self._tracked is not later.take:
            self._track(earlier, later)
        self._blending.run()
        film = Film()
        for name in MADE:
            setattr(film, name, wp.clone(getattr(self._made, name)))
        self._machine.wait()  # the shutter must have been read before it is next written
        return Print(film, self.size, labelled=False)

    def _track(self, earlier: Traced, later: Traced) -> None:
        shutter, pair = self._shutter, self._pair
        older = earlier.take if earlier.is_cut or earlier.previous is None else earlier.previous
        before = earlier.take.time - older.time
        shutter["older"], shutter["earlier"], shutter["later"] = older.lens, earlier.take.lens, later.take.lens
        shutter["pace"] = (later.take.time - earlier.take.time) / before if before > 0 else 0
        for side, traced in enumerate((earlier, later)):
            for name in READ:
                traced.passes.copy_to(name, getattr(pair.film, name), side * pair.pixels)
        self._tracking.run()
        self._tracked = later.take
