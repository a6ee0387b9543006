"""Walls and solids as the grid sees them: a distance lattice, the open share of each face, and each cell's room.

A cell has eight sites, where particles are seeded. Its room is the density that it would read from each of the six
layers of sites within its reach if every open site were filled, so still water reads its true level beside any solid.
"""

from collections.abc import Sequence
from typing import Any

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.solids import SolidPacker, Solids, lattice_sample, solid_distance
from tarnlight.physics.liquid.grid import Grid, Layout, centre_of, coordinates, spline

kernel_module(__name__)

LAYERS = 6
Layers: Any = wp.types.vector(LAYERS, float)
OPEN_LAYERS = wp.constant(Layers(1 / 64, 9 / 64, 22 / 64, 22 / 64, 9 / 64, 1 / 64))  # the room far from any solid
SITE_VOLUME = 0.125
FAR = 4.0  # cells; the lattice holds no greater distance
SKIN = 0.005  # cells that particles keep from walls and solids
LEAST_OPEN = 0.05  # a site or face with a smaller open share is closed
LEAST_ROOM = 0.005  # and so is a cell with less room
SLAB = 1.25  # cells; the thickness given to a rectangle, so that it closes faces however it is turned


@wp.struct
class Boundary:
    nodes: wp.vec3i
    distance: wp.array[float]  # to solids but not to walls, at the corners of sites
    layers: wp.array[Layers]  # by cell, from the lowest
    room: wp.array[float]  # their sum
    openings: wp.array[float]  # by face


@wp.func
def distance_at(boundary: Boundary, point: wp.vec3) -> wp.vec4:
    """The gradient of the distance to solids, and then that distance."""
    sample = lattice_sample(boundary.distance, 0, boundary.nodes, 2.0 * point)
    return wp.vec4(2.0 * sample[0], 2.0 * sample[1], 2.0 * sample[2], sample[3])


@wp.func
def rough_distance(boundary: Boundary, point: wp.vec3) -> float:
    """The distance at the nearest node: within 0.44 of the truth."""
    node = wp.vec3i(2.0 * point + wp.vec3(0.5))
    return boundary.distance[(node[0] * boundary.nodes[1] + node[1]) * boundary.nodes[2] + node[2]]


@wp.func
def direction_of(sample: wp.vec4) -> wp.vec3:
    return wp.normalize(wp.vec3(sample[0], sample[1], sample[2]))


@wp.func
def is_floored(layers: Layers) -> bool:
    """Whether a solid or the floor takes more of a cell's room below it than above."""
    return layers[1] < 0.8 * layers[4]


@wp.func
def is_roofed(layers: Layers) -> bool:
    return layers[4] < 0.8 * layers[1]


@wp.func
def within_walls(grid: Grid, point: wp.vec3) -> wp.vec3:
    return wp.min(wp.max(point, grid.lower + wp.vec3(SKIN)), grid.upper - wp.vec3(SKIN))


@wp.func
def open_site(grid: Grid, boundary: Boundary, site: wp.vec3i) -> wp.vec4:
    """Where a particle stands in a site's open part, and then that part's share of the site."""
    corner = 0.5 * wp.vec3(site)
    low = wp.max(corner, grid.lower)
    high = wp.min(corner + wp.vec3(0.5), grid.upper)
    sides = wp.max(2.0 * (high - low), wp.vec3())
    share = sides[0] * sides[1] * sides[2]
    # Four layers in turn are staggered, or flow that spreads the water would pull it apart into columns.
    turn = site[1] & 3
    stagger = wp.vec3(float((turn >> 1) + 2 * (turn & 1)) - 1.5, 0.0, float((turn ^ (turn >> 1)) ^ 1) - 1.5)
    middle = 0.5 * (low + high)
    point = middle + wp.cw_mul(stagger, sides) / 8.0
    if share >= LEAST_OPEN and rough_distance(boundary, middle) < 0.7:
        sample = distance_at(boundary, middle)
        clear = wp.clamp(0.5 + 2.0 * sample[3], 0.0, 1.0)
        share = wp.min(share, clear)
        point = wp.lerp(middle, point, clear * clear) + direction_of(sample) * (0.25 - 0.25 * clear)
        point = within_walls(grid, wp.min(wp.max(point, low), high))
        if distance_at(boundary, point)[3] < 1.2 * SKIN:
            share = 0.0
    return wp.vec4(point[0], point[1], point[2], wp.where(share < LEAST_OPEN, 0.0, share))


@wp.kernel
def sample_solids(first: int, boundary: Boundary, solids: Solids, origin: wp.vec3, cell: float) -> None:
    i = first + wp.tid()
    point = origin + wp.vec3(coordinates(boundary.nodes, i)) * (0.5 * cell)
    boundary.distance[i] = solid_distance(solids, point, FAR * cell) / cell


@wp.kernel
def measure_room(first: int, grid: Grid, boundary: Boundary) -> None:
    i = first + wp.tid()
    at = coordinates(grid.size, i)
    centre = centre_of(at)
    to_walls = wp.min(wp.min(centre - grid.lower, grid.upper - centre))
    clearance = wp.min(rough_distance(boundary, centre) - 1.5, to_walls - 0.5)
    layers = Layers()
    if clearance >= 1.5:
        layers = OPEN_LAYERS
    elif clearance > -4.0 and to_walls > -1.5:
        for n in range(LAYERS * LAYERS * LAYERS):
            step = coordinates(wp.vec3i(LAYERS), n)
            site = open_site(grid, boundary, 2 * at + step - wp.vec3i(2))
            weight = spline(site[0] - centre[0]) * spline(site[1] - centre[1]) * spline(site[2] - centre[2])
            layers[step[1]] += SITE_VOLUME * site[3] * weight
    room = wp.dot(layers, Layers(1.0))
    boundary.layers[i] = layers
    boundary.room[i] = wp.where(room < LEAST_ROOM, 0.0, room)


@wp.func
def _opening(grid: Grid, boundary: Boundary, corner: wp.vec3, axis: int) -> float:
    if corner[axis] <= grid.lower[axis] or corner[axis] >= grid.upper[axis]:
        return 0.0
    b = (axis + 1) % 3
    c = (axis + 2) % 3
    sides = wp.min(wp.min(grid.upper - corner, corner + wp.vec3(1.0) - grid.lower), wp.vec3(1.0))
    clear = float(1.0)
    if rough_distance(boundary, corner) < 1.5:
        clear = 0.0
        for quarter in range(4):
            point = corner
            point[b] += 0.25 + 0.5 * float(quarter & 1)
            point[c] += 0.25 + 0.5 * float(quarter >> 1)
            sample = distance_at(boundary, point)
            rise = 0.5 * (wp.abs(sample[b]) + wp.abs(sample[c]))
            clear += 0.25 * wp.clamp(0.5 + (sample[3] - SKIN) / wp.max(rise, 1.0e-4), 0.0, 1.0)
    return wp.min(wp.where(clear < LEAST_OPEN, 0.0, clear), wp.max(sides[b], 0.0) * wp.max(sides[c], 0.0))


@wp.kernel
def measure_openings(first: int, grid: Grid, boundary: Boundary) -> None:
    face = first + wp.tid()
    i = face // 3
    opening = _opening(grid, boundary, wp.vec3(coordinates(grid.size, i)), face % 3)
    if opening > 0.0 and wp.min(boundary.room[i], boundary.room[i - grid.stride[face % 3]]) == 0.0:
        opening = 0.0
    boundary.openings[face] = opening


class Obstacles:
    """Keeps a `Boundary` true to the scene's objects."""

    def __init__(self, machine: Machine, layout: Layout) -> None:
        self._machine, self._layout = machine, layout
        self._packer = SolidPacker(machine, layout.bounds, layout.cell / 2, SLAB * layout.cell, FAR * layout.cell)
        self.solids = self._packer.pack([])
        nodes = [2 * count + 1 for count in layout.size]
        self.boundary = boundary = Boundary()
        boundary.nodes = wp.vec3i(*nodes)
        boundary.distance = machine.zeros(nodes[0] * nodes[1] * nodes[2], float)
        boundary.layers = machine.zeros(layout.cells, Layers)
        boundary.room = machine.zeros(layout.cells, float)
        boundary.openings = machine.zeros(3 * layout.cells, float)

    def kernels(self, objects: Sequence[Placed]) -> list[wp.Kernel]:
        return [sample_solids, measure_room, measure_openings, *self._packer.kernels(objects)]

    def update(self, objects: Sequence[Placed]) -> None:
        layout, boundary = self._layout, self.boundary
        self.solids = solids = self._packer.pack(objects)
        program = Program(self._machine, "solids")
        program.spread(sample_solids, len(boundary.distance), boundary, solids, wp.vec3(layout.origin), layout.cell)
        program.spread(measure_room, layout.cells, layout.grid, boundary)
        program.spread(measure_openings, 3 * layout.cells, layout.grid, boundary)
        program.run()
        wp.synchronize_device(self._machine.device)
