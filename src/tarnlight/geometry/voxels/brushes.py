"""Balls, boxes and arrays, painted into a tree."""

import math
from functools import partial

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.geometry.surface import Ray
from tarnlight.geometry.voxels.journal import Box
from tarnlight.geometry.voxels.reading import Volume, volume_of
from tarnlight.geometry.voxels.strokes import MIXED, UNTOUCHED, Painter, Stroke, make_brush
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.geometry.voxels.walk import first_strike
from tarnlight.optics.directions import FAR
from tarnlight.optics.materials import Material

kernel_module(__name__)

BALL, BOX, ARRAY = range(3)
SMALL, LARGE = 64, 256  # the sides of tiles


@wp.struct
class Aim:
    """A line in voxels, whose first strike is a ball's centre."""

    volume: Volume
    origin: wp.vec3
    direction: wp.vec3


@wp.func_native("return ((unsigned char*)address)[i];")
def _byte(address: wp.uint64, i: wp.int64) -> int: ...  # type: ignore[empty-body]


@wp.func
def _cover(stroke: Stroke, kind: int, corner: wp.vec3i, side: int) -> int:
    if kind == BOX:
        return stroke.material
    if kind == BALL:  # it takes the voxels whose centres it holds
        half = wp.vec3(0.5 * float(side - 1))
        offset = wp.abs(wp.vec3(corner) + wp.vec3(0.5) + half - stroke.centre)
        if wp.length_sq(wp.cw_div(offset + half, stroke.radii)) <= 1.0:
            return stroke.material
        return wp.where(
            wp.length_sq(wp.cw_div(wp.max(offset - half, wp.vec3()), stroke.radii)) <= 1.0, MIXED, UNTOUCHED
        )
    if side > 1:
        return MIXED
    at, shape = wp.vec3l(corner - stroke.origin), wp.vec3l(stroke.shape)
    return _byte(stroke.source, (at[0] * shape[1] + at[1]) * shape[2] + at[2])


BRUSH = make_brush("shape", _cover, int)


@wp.kernel
def aim_ball(aims: wp.array[Aim], no_materials: wp.array[Material], strokes: wp.array[Stroke]) -> None:
    """Moves a stroke that was given about the origin. After a miss it has no box."""
    aim = aims[0]
    strike = first_strike(aim.volume, no_materials, Ray(aim.origin, aim.direction, FAR, 0))
    centre = aim.origin + strike.distance * aim.direction
    voxel = wp.vec3i(centre)
    strokes[0].centre = centre
    strokes[0].lower = wp.max(strokes[0].lower + voxel, wp.vec3i())
    strokes[0].upper = wp.where(strike.material != 0, wp.min(strokes[0].upper + voxel, aim.volume.shape), wp.vec3i())


class Brushes:
    """For one tree. Everything is in voxels from its corner. The scratch of small strokes is kept for the next."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._small: dict[tuple[int, bool], Painter] = {}
        self._aim = Mailbox(tree.machine, Aim)

    def ball(self, centre: NDArray[np.float64], radii: NDArray[np.float64], material: int) -> None:
        lower, upper = (np.clip(end, 0, self.tree.shape).astype(int) for end in (centre - radii, centre + radii + 1))
        self._paint(BALL, lower, upper, centre=centre, **self._filling(radii, material))

    def aimed_ball(self, origin: ArrayLike, direction: ArrayLike, radii: NDArray[np.float64], material: int) -> None:
        """About the first voxel along a line, which is found on the device. It must fit in a large tile."""
        tree, half = self.tree, [math.ceil(radius) + 1 for radius in radii.tolist()]
        painter = self._painter(BALL, 2 * max(half) + 1, is_aimed=True)
        painter.make_room()
        tree.journal.land()
        self._aim.rows[0] = volume_of(tree), origin, direction
        painter.run(lower=[-n for n in half], upper=[n + 1 for n in half], **self._filling(radii, material))
        tree.journal.expect(partial(_landing, painter))
        self._release(painter)

    def box(self, lower: ArrayLike, upper: ArrayLike, material: int) -> None:
        self._paint(BOX, lower, upper, material=material)

    def array(self, corner: ArrayLike, values: NDArray[np.uint8]) -> None:
        source = self.tree.machine.array(values.ravel(), wp.uint8)
        self._paint(ARRAY, corner, np.add(corner, values.shape), source=source.ptr, origin=corner, shape=values.shape)
        self.tree.machine.wait()  # the source must outlast the stroke

    def _paint(self, kind: int, lower: ArrayLike, upper: ArrayLike, **fields: object) -> None:
        painter = self._painter(kind, np.subtract(upper, lower).max())
        first, end = np.maximum(lower, 0).tolist(), np.minimum(upper, self.tree.shape).tolist()
        self.tree.journal.add((first, end, kind == BOX))
        painter.paint(first, end, **fields)
        self._release(painter)

    def _filling(self, radii: NDArray[np.float64], material: int) -> dict[str, object]:
        return {"radii": radii, "material": material, "spares_water": self.tree.has_water and not material}

    def _release(self, painter: Painter) -> None:
        """One that is not kept must outlast its stroke."""
        if painter not in self._small.values():
            self.tree.machine.wait()

    def _painter(self, kind: int, side: int, is_aimed: bool = False) -> Painter:
        if (kind, is_aimed) in self._small and side <= SMALL:
            return self._small[kind, is_aimed]
        tile = SMALL if side <= SMALL else LARGE
        paint = partial(Painter, self.tree, BRUSH, kind, (tile, tile, tile))
        painter = paint(self._add_aim) if is_aimed else paint()
        if tile == SMALL:
            self._small[kind, is_aimed] = painter
        return painter

    def _add_aim(self, program: Program, stroke: Mailbox) -> None:
        post(program, sent=[stroke, self._aim])
        program.launch(aim_ball, 1, self._aim.array, None, stroke.array)
        stroke.receive(program)


def _landing(painter: Painter) -> Box:
    painter.tree.machine.wait()
    return painter.stroke["lower"].tolist(), painter.stroke["upper"].tolist(), False
