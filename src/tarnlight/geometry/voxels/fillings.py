"""What a line makes of a cell that is not plainly opaque: glass, water up to its level, or the specks of foam."""

import warp as wp

from tarnlight.compute.kernels import record
from tarnlight.geometry.surface import SEES_GLASS
from tarnlight.geometry.voxels.foam import FALLING, is_speck
from tarnlight.geometry.voxels.lines import Line, Place, axis_of, cross, mirrored, point_at
from tarnlight.geometry.voxels.nodes import FULL_WATER
from tarnlight.geometry.voxels.reading import Volume, fullness
from tarnlight.optics.materials import Material

OPEN, OPAQUE = 0, -1  # fillings; that of glass is its medium


@record
class Meeting:
    """With no `material` the line goes on."""

    material: int
    is_leaving: bool
    distance: float
    times: wp.vec3  # see `Place`
    within: int  # the filling that it goes on in, and
    passing: int  # a material that is sure to have that


@wp.func
def is_partial(volume: Volume, material: int) -> bool:
    return material >= volume.water and material < FULL_WATER


@wp.func
def _filling(volume: Volume, materials: wp.array[Material], material: int, flags: int) -> int:
    if material == 0 or (material >= volume.water and volume.palette < 0):
        return OPEN
    if volume.palette < 0 or material <= volume.plain or materials[volume.palette + material].clear == 0.0:
        return OPAQUE
    return wp.where((flags & SEES_GLASS) != 0, materials[volume.palette + material].medium, OPEN)


@wp.func
def meet_cell(
    volume: Volume, materials: wp.array[Material], line: Line, flags: int, place: Place, material: int, before: Meeting
) -> Meeting:
    filled = _filling(volume, materials, material, flags)
    filling, change = int(filled), float(0.0)
    if material == volume.water and not is_speck(volume, point_at(line, place.distance), flags, FALLING):
        filling = OPEN
    elif material > volume.water and material < FULL_WATER and filled != OPEN:  # its level parts it in two
        level = float(mirrored(line, place.voxel)[1]) + fullness(material)
        change = (line.origin[1] - wp.where(line.flips[1] == 0, level, -level)) * line.slowness[1]
        filling = wp.where((change > place.distance) == (line.flips[1] != 0), filled, OPEN)
    within = wp.where(axis_of(place) < 0, wp.max(filling, OPEN), before.within)
    if filling != within:
        is_leaving = within != OPEN and filling != OPAQUE
        return Meeting(wp.where(is_leaving, before.passing, material), is_leaving, place.distance, place.times, 0, 0)
    if change > place.distance and change < cross(line, place, 0).distance:
        return Meeting(material, within != OPEN, change, wp.vec3(-1.0, change, -1.0), 0, 0)
    passing = wp.where(is_partial(volume, material), wp.where(within == OPEN, 0, FULL_WATER), material)
    return Meeting(0, False, 0.0, wp.vec3(), within, passing)
