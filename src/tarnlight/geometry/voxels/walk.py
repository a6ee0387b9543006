"""A ray's walk through a volume of voxels, to the first change in what fills them."""

import warp as wp

from tarnlight.compute.intrinsics import floor_to_int, highest, least, lowest, most
from tarnlight.compute.kernels import record
from tarnlight.geometry.surface import Ray, cone_of
from tarnlight.geometry.voxels.fillings import OPEN
from tarnlight.geometry.voxels.likeness import plain_likeness
from tarnlight.geometry.voxels.lines import Place, axis_of, make_line, mirrored, span_of
from tarnlight.geometry.voxels.march import LAST, march_to_cell, march_to_meeting
from tarnlight.geometry.voxels.reading import Volume
from tarnlight.optics.materials import Material


@record
class Strike:
    distance: float
    material: int  # or 0 for a miss
    axis: int  # of the face; -1 if the ray starts in the material
    is_leaving: bool
    steps: int


@wp.func
def first_strike(volume: Volume, materials: wp.array[Material], ray: Ray) -> Strike:
    """The ray is in voxels from the volume's corner, and its direction has any length. A cell of plain materials that
    is narrower than its cone counts as solid."""
    line, start = make_line(ray.origin, ray.direction), Place()
    entry, leave = span_of(line, wp.vec3(), wp.vec3(volume.shape))
    start.distance = most(highest(entry), 0.0)
    reach, cone = least(lowest(leave), ray.reach), cone_of(ray) * wp.length(ray.direction)
    if not start.distance < reach:
        return Strike(0.0, 0, 0, False, 0)
    voxel = floor_to_int(ray.origin + start.distance * ray.direction)
    start.voxel = mirrored(line, wp.min(wp.max(voxel, wp.vec3i()), volume.shape - wp.vec3i(1)))
    start.times = wp.where(start.distance > 0.0, entry, wp.vec3(-1.0))
    m = march_to_cell(volume, materials, line, ray.flags, start, reach, cone)
    if not m.place.distance < reach:
        return Strike(0.0, 0, 0, False, m.place.steps)
    material = plain_likeness(volume, m.node, m.shift >> 1, LAST - m.rise)
    if material != 0:
        return Strike(m.place.distance, material, axis_of(m.place), False, m.place.steps)
    m = march_to_meeting(volume, materials, line, ray.flags, m.place, reach, 0.0)
    if m.meeting.material != 0:
        m.place.distance = m.meeting.distance
        m.place.times = m.meeting.times
    elif m.meeting.within != OPEN:  # it leaves what it was in by the volume's side
        m.meeting.material = m.meeting.passing
        m.meeting.is_leaving = True
    material = wp.where(m.place.distance < ray.reach, m.meeting.material, 0)
    return Strike(m.place.distance, material, axis_of(m.place), m.meeting.is_leaving, m.place.steps)
