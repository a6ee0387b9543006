"""The water's state on the grid, which the stages of a substep hand to each other."""

import warp as wp

from tarnlight.compute.machine import Machine

# A face's age is the number of steps that extrapolation took to reach it from a projected face, or one of these.
PROJECTED, WAITING, UNUSED, CLOSED = 0, 100, 101, 102
DEEP = 1.5  # the reach of a cell's B-spline: a level lies between -DEEP and DEEP


@wp.struct
class Fields:
    """A face holds two numbers: its velocity, and the shift in cells that repairs the density."""

    faces: wp.array[wp.vec2]
    ages: wp.array[int]
    flow: wp.array[wp.vec2]  # the faces as particles read them: sliding along walls
    density: wp.array[float]  # the particles' volume under a cell's B-spline: 1 in open water
    readings: wp.array[wp.vec2]  # the share of a cell's room that is filled, and the level that this implies
    level: wp.array[float]  # how far a cell's centre lies under the surface
    grip: wp.array[float]  # the same near liquid cells and dry elsewhere: it tells carried particles from flying ones
    excess: wp.array[float]  # the density that repair should remove
    liquid: wp.array[int]  # 1 for a cell with a pressure
    given: wp.array[wp.uint8]  # 1 for a cell whose water and faces are those of the waves; empty if there are none


@wp.func
def is_given(fields: Fields, cell: int) -> bool:
    return fields.given.shape[0] > 0 and fields.given[cell] != wp.uint8(0)


def make_fields(machine: Machine, cells: int) -> Fields:
    fields = Fields()
    fields.faces, fields.flow = machine.zeros(3 * cells, wp.vec2), machine.zeros(3 * cells, wp.vec2)
    fields.ages = machine.zeros(3 * cells, int)
    fields.readings = machine.zeros(cells, wp.vec2)
    fields.density, fields.level, fields.grip, fields.excess = (machine.zeros(cells, float) for _ in range(4))
    fields.liquid = machine.zeros(cells, int)
    fields.ages.fill_(UNUSED)
    fields.readings.fill_(wp.vec2(0.0, -DEEP))
    fields.level.fill_(-DEEP)
    fields.grip.fill_(-DEEP)
    return fields
