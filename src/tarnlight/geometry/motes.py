"""Motes, as a kind of geometry: small spheres by the thousand, such as bubbles, spray, rain or sparks.

They are listed in the cells of a grid that is fitted to them for each pass. A ray meets a mote in the one cell where it
passes nearest to the centre, so it meets none twice. Nothing may depend on the order within a cell.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, least, most
from tarnlight.compute.packing import xyz
from tarnlight.geometry.bricks import brick_number
from tarnlight.geometry.surface import SEES_GLASS, Ray, Surface, no_surface, reciprocal, slabs

GROUP = 4  # cells along a group, which a ray can pass in one step
NUDGE = 1.0e-3  # in cells: takes a point on a face into the cell ahead


@wp.struct
class Mote:
    position: wp.vec3
    radius: float
    velocity: wp.vec3
    look: int  # a row of the table of looks, counted from one; an entry with none is no mote
    identity: int  # not zero, and not that of the last mote in this entry


@wp.struct
class Lattice:
    lower: wp.vec3
    cell: float
    groups: wp.vec3i  # zero if there are no motes
    elapsed: float  # since the previous frame


@wp.struct
class Motes:
    all: wp.array[Mote]
    lattice: wp.array[Lattice]
    occupied: wp.array[wp.int64]  # by group: a bit for each cell that has listings
    starts: wp.array[int]  # by `cell_number`: its first listing
    spheres: wp.array[wp.vec4]  # by listing: the centre, and `extent_of`, negated if its light is not yet known
    listed: wp.array[int]  # by listing: the mote
    sweeps: wp.array[wp.vec4]  # by mote: half of its streak, and that half's length; empty if none has one
    object: int


@wp.func
def extent_of(motes: Motes, i: int) -> float:
    """The radius of a sphere that holds a mote and its streak."""
    if motes.sweeps.shape[0] == 0:
        return motes.all[i].radius
    return motes.all[i].radius + motes.sweeps[i][3]


@wp.func
def cell_number(groups: wp.vec3i, cell: wp.vec3i) -> int:
    group = cell / GROUP
    return brick_number(groups, group) * GROUP * GROUP * GROUP + brick_number(wp.vec3i(GROUP), cell - GROUP * group)


@wp.func
def span_within(lattice: Lattice, ray: Ray) -> wp.vec2:
    """The part of the ray that lies in the grid; it is empty if the first is not less than the second."""
    upper = lattice.lower + wp.vec3(GROUP * lattice.groups) * lattice.cell
    span = slabs(lattice.lower, upper, ray.origin, reciprocal(ray.direction))
    return wp.vec2(most(span[0], 0.0), wp.where(lattice.groups[0] > 0, least(span[1], ray.reach), 0.0))


@wp.func
def next_cell(motes: Motes, lattice: Lattice, ray: Ray, span: wp.vec2) -> tuple[wp.vec2, wp.vec2i]:
    """The ray's span in the first cell within `span` that holds motes, and that cell's listings, which may be none."""
    o, d = (ray.origin - lattice.lower) / lattice.cell, ray.direction / lattice.cell
    inverse = reciprocal(ray.direction) * lattice.cell
    ahead = wp.vec3(wp.copysign(0.5, inverse[0]), wp.copysign(0.5, inverse[1]), wp.copysign(0.5, inverse[2]))
    t = span[0]
    while t < span[1]:
        cell = wp.vec3i(o + t * d + (2.0 * NUDGE) * ahead)
        cell = wp.min(wp.max(cell, wp.vec3i()), GROUP * lattice.groups - wp.vec3i(1))
        corner, side, listings = wp.vec3(GROUP * (cell / GROUP)), float(GROUP), wp.vec2i()
        number = cell_number(lattice.groups, cell)
        occupied = motes.occupied[number >> 6]
        if occupied != wp.int64(0):
            corner = wp.vec3(cell)
            side = 1.0
        if (int(occupied >> wp.int64(number & 63)) & 1) != 0:
            listings = wp.vec2i(motes.starts[number], motes.starts[number + 1])
        faces = wp.cw_mul(corner + side * (ahead + wp.vec3(0.5)) - o, inverse)
        leave = most(least(least(faces[0], faces[1]), faces[2]), t * 1.000001 + NUDGE * lattice.cell)
        if listings[0] < listings[1]:
            return wp.vec2(t, least(leave, span[1])), listings
        t = leave
    return wp.vec2(span[1]), wp.vec2i()


@wp.func
def passing(sphere: wp.vec4, ray: Ray, within: wp.vec2) -> tuple[bool, float, wp.vec3]:
    """Whether the ray comes nearest to a centre `within` this cell, how far along that is, and its offset there."""
    towards = xyz(sphere) - ray.origin
    along = wp.dot(towards, ray.direction)
    return along >= within[0] and along < within[1], along, along * ray.direction - towards


@wp.func
def closest(motes: Motes, ray: Ray) -> Surface:
    """Of the true spheres. A ray that is blind to glass is blind to motes."""
    surface, lattice = no_surface(), motes.lattice[0]
    span = span_within(lattice, ray)
    nearest = int(-1)
    while span[0] < span[1] and (ray.flags & SEES_GLASS) != 0:
        within, listings = next_cell(motes, lattice, ray, span)
        for n in range(listings[0], listings[1]):
            sphere = fetch4(motes.spheres, n)
            is_here, along, offset = passing(sphere, ray, within)
            squared = sphere[3] * sphere[3] - wp.length_sq(offset)
            if is_here and squared > 0.0 and motes.sweeps.shape[0] > 0:
                radius = motes.all[motes.listed[n]].radius
                squared = radius * radius - wp.length_sq(offset)
            if is_here and squared > 0.0:
                i, half = motes.listed[n], wp.sqrt(squared)
                nearer = along - half < surface.distance or (along - half == surface.distance and i < nearest)
                if along > half and (nearest < 0 or nearer):
                    nearest = i
                    surface.distance = along - half
                    surface.normal = wp.normalize(offset - half * ray.direction)
                    span[1] = least(span[1], surface.distance + lattice.cell)
        span[0] = within[1]
    if nearest >= 0:
        surface.object = motes.object
        surface.shading = surface.normal
        surface.curvature = 1.0 / motes.all[nearest].radius
        surface.shift = motes.all[nearest].velocity * lattice.elapsed
    return surface


@wp.func
def blocks(motes: Motes, ray: Ray) -> bool:
    return closest(motes, ray).object >= 0
