"""The waves as rays hit them. Towards open edges they turn into the ambient sea, which so goes on with no seam."""

import math

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import least, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.geometry.bricks import SIDE
from tarnlight.geometry.sea_field import (
    LARGE,
    LEEWAY,
    SMALL,
    Drifts,
    SeaField,
    Seaway,
    block_of,
    is_bricked,
    lattice_size,
    node_of,
)
from tarnlight.physics.liquid.grid import CORNER, REFINE, Grid
from tarnlight.physics.waves.modes import is_kept, rise_of
from tarnlight.physics.waves.products import gaps_to_edges
from tarnlight.physics.waves.sampling import mean_level, place_of, spline_value, stencil_at
from tarnlight.physics.waves.state import Sea
from tarnlight.physics.waves.transform import ALONG_X, ALONG_Z, VALUE, Transform
from tarnlight.physics.waves.zakharov import GRAIN, Waves
from tarnlight.scene.errors import InputError

kernel_module(__name__)

KINDS = VALUE, ALONG_X, ALONG_Z, VALUE  # of a tile's planes: the height's B-spline, the sway, and the velocity upwards
NODE_BYTES, MOST_NODES = 9, 1 << 30
CLEAR = 2.5  # points from an edge, within which the ambient sea alone is drawn
FADE = 0.3  # the share of the edge's zone over which the simulated sea then takes over
EMPTY = wp.constant(wp.vec2(1.0e9, -1.0e9))


@wp.func
def shown_share(sea: Sea, grid: Grid, place: wp.vec2) -> float:
    """Of the simulated surface, against the ambient sea."""
    if not sea.flow.sheet.is_periodic:
        return 1.0
    shares = wp.cw_div(gaps_to_edges(grid, place) - CLEAR * sea.flow.sheet.spacing, FADE * sea.margins)
    return wp.smoothstep(0.0, 1.0, shares[0]) * wp.smoothstep(0.0, 1.0, shares[1])


@wp.kernel
def lay_tiles(first: int, sea: Sea, planes: wp.array[float]) -> None:
    mode, count = first + wp.tid(), sea.waves.shape[0]
    for tile in range(planes.shape[0] // (4 * count)):
        state, rise = wp.vec2(), float(1.0)
        if is_kept(sea, mode):
            state = wp.where(tile == 0, sea.flow.modes[mode], sea.ambient[mode])
            rise = rise_of(sea, mode)
        values = wp.vec4(sea.waves[mode].spline * state[0], state[0] / rise, state[0] / rise, rise * state[1])
        for k in range(4):
            planes[(4 * tile + k) * count + mode] = values[k]


@wp.func
def _foam_before(sea: Sea, place: wp.vec2) -> wp.vec2:
    """Foam is kept where its water is at rest."""
    sheet, total = sea.flow.sheet, wp.vec2()
    s = stencil_at(sheet, place[0], place[1])
    for i in range(4):
        for k in range(4):
            total += s.along_x[i] * s.along_z[k] * sea.foam[s.rows[i] + s.files[k]]
    return total


@wp.kernel
def join_tiles(first: int, sea: Sea, grid: Grid, planes: wp.array[float], drifts: Drifts, cell: float) -> None:
    point, count = first + wp.tid(), sea.waves.shape[0]
    place, own, ambient = place_of(sea.flow.sheet, point), wp.vec4(), wp.vec4()
    for k in range(4):
        own[k] = planes[k * count + point]
        if sea.flow.sheet.is_periodic:
            ambient[k] = planes[(4 + k) * count + point]
    share = shown_share(sea, grid, place)
    own = wp.lerp(ambient, own, share)
    foam = _foam_before(sea, place - wp.vec2(own[1], own[2]))
    planes[point] = own[0]
    drifts.values[point] = wp.vec4(cell * own[1], cell * own[2], cell * own[3], wp.lerp(foam[0], foam[1], share))
    if sea.flow.sheet.is_periodic:
        drifts.values[count + point] = wp.vec4(cell * ambient[1], cell * ambient[2], cell * ambient[3], foam[0])


@wp.func
def in_field(y: float) -> float:
    return (y - CORNER) * float(REFINE)


@wp.kernel
def fill_nodes(first: int, sea: Sea, planes: wp.array[float], field: SeaField) -> None:
    node, row, rows = first + wp.tid(), field.size[0] + 1, field.size[1] + 1
    place = wp.vec2(float(node % row), float((node // row) % rows)) / float(REFINE) + wp.vec2(CORNER)
    start = 4 * (node // (row * rows)) * sea.waves.shape[0]
    found = spline_value(planes, start, stencil_at(sea.flow.sheet, place[0], place[1]))
    field.heights[node] = in_field(mean_level(sea.flow) + found[1])
    field.slopes[node] = wp.vec2h(wp.vec2(found[0], found[2]))
    if node == 0:
        field.extremes[0] = EMPTY[0]
        field.extremes[1] = EMPTY[1]
        field.extremes[2] = in_field(mean_level(sea.flow))


@wp.func
def _corner_of_block(field: SeaField, block: int, side: int) -> wp.vec3i:
    row, rows = field.size[0] // side, field.size[1] // side
    return wp.vec3i(side * (block % row), side * ((block // row) % rows), block // (row * rows))


@wp.func
def range_over(field: SeaField, corner: wp.vec3i, side: int) -> wp.vec2:
    """Of the heights on a square of cells."""
    found = wp.vec2(EMPTY)
    for z in range(side + 1):
        for x in range(side + 1):
            height = field.heights[node_of(field, corner + wp.vec3i(x, z, 0))]
            found = wp.vec2(least(found[0], height - LEEWAY), most(found[1], height + LEEWAY))
    return found


@wp.kernel
def bound_small(first: int, field: SeaField) -> None:
    block = first + wp.tid()
    corner = _corner_of_block(field, block, SMALL)
    field.ranges[block] = wp.where(is_bricked(field, corner), EMPTY, range_over(field, corner, SMALL))


@wp.kernel
def bound_large(field: SeaField) -> None:
    corner, found = _corner_of_block(field, wp.tid(), LARGE), wp.vec2(EMPTY)
    for z in range(LARGE // SMALL):
        for x in range(LARGE // SMALL):
            part = field.ranges[block_of(field, corner + SMALL * wp.vec3i(x, z, 0), 2)]
            found = wp.vec2(least(found[0], part[0]), most(found[1], part[1]))
    field.ranges[field.first_large + wp.tid()] = found
    if found[0] < field.extremes[0]:
        wp.atomic_min(field.extremes, 0, found[0])
    if found[1] > field.extremes[1]:
        wp.atomic_max(field.extremes, 1, found[1])


class Lattice:
    def __init__(self, waves: Waves) -> None:
        machine, layout, basis, self._waves = waves.machine, waves.layout, waves.basis, waves
        size, tiles = lattice_size(layout.bricks), 1 + basis.x.is_periodic
        cells, nodes, remedy = tiles * math.prod(size), tiles * (size[0] + 1) * (size[1] + 1), "use a larger cell"
        machine.require_memory(NODE_BYTES * nodes, "liquid.cell", "the waves' surface", remedy)
        if nodes > MOST_NODES:
            raise InputError(f"liquid.cell: the waves' surface has {nodes:,} nodes, too many to index; {remedy}")
        self.field = field = SeaField()
        field.size, field.is_open, field.first_large = wp.vec2i(*size), basis.x.is_periodic, cells // SMALL**2
        field.heights, field.slopes = machine.zeros(nodes, float), machine.zeros(nodes, wp.vec2h)
        field.ranges = machine.zeros(field.first_large + cells // LARGE**2, wp.vec2)
        field.extremes = machine.zeros(3, float)
        field.bricked = machine.zeros(math.prod(size) // SIDE**2, int)
        drifts, axes, origin = Drifts(), (basis.x, basis.z), layout.origin[::2]
        drifts.size, drifts.values = wp.vec2i(*basis.shape), machine.zeros(tiles * waves.count, wp.vec4)
        drifts.first = wp.vec2(origin + layout.cell * np.array([axis.points[0] for axis in axes]))
        drifts.density = wp.vec2(*(1 / (layout.cell * axis.spacing) for axis in axes))
        if field.is_open:
            drifts.period = wp.vec4(
                *(origin + layout.cell * CORNER), *(1 / (layout.cell * axis.length) for axis in axes)
            )
        field.drifts, self._kinds = drifts, KINDS * tiles
        self._planes = machine.zeros(len(self._kinds) * waves.count, float)
        self._transform = Transform(machine, basis, len(self._kinds))
        self.seaway = Seaway(field, layout.cell, basis.shortest * layout.cell)

    def add_heights(self, program: Program) -> None:
        waves, layout = self._waves, self._waves.layout
        program.spread(lay_tiles, waves.count, waves.sea, self._planes, grain=GRAIN)
        self._transform.to_points(program, self._planes, self._kinds)
        arguments = waves.sea, layout.grid, self._planes, self.field.drifts, layout.cell
        program.spread(join_tiles, waves.count, *arguments, grain=GRAIN)
        program.spread(fill_nodes, len(self.field.heights), waves.sea, self._planes, self.field, grain=GRAIN)

    def add_ranges(self, program: Program) -> None:
        """Once it is known which columns are bricked."""
        program.spread(bound_small, self.field.first_large, self.field, grain=GRAIN)
        program.launch(bound_large, len(self.field.ranges) - self.field.first_large, self.field)
