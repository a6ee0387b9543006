"""Readings of the waves, wherever no pressure is solved for: heights, velocities, and the volume that is drawn."""

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.geometry.sea_field import SeaField, height_of, patch_under
from tarnlight.physics.liquid.fields import DEEP
from tarnlight.physics.liquid.grid import CORNER, PAD, REFINE, Grid
from tarnlight.physics.liquid.meters.measure import Measurement, Soundings
from tarnlight.physics.liquid.solids.probes import is_in_reach
from tarnlight.physics.movers import Floats
from tarnlight.physics.waves.columns import DRIVEN, Columns, around, bed_under, column_of, held_under, is_solved
from tarnlight.physics.waves.products import gaps_to_edges
from tarnlight.physics.waves.sampling import Flow, flow_at, height_at, stencil_at
from tarnlight.physics.waves.state import POTENTIAL, RISE, Sea
from tarnlight.physics.waves.surface import in_field
from tarnlight.physics.waves.zakharov import Waves

kernel_module(__name__)

NOWHERE = 1.0e30
FARTHEST = 1.0e6  # cells from the bounds at which open water is read


@wp.struct
class Row:
    """The columns that share an x."""

    volume: wp.float64
    lower: wp.vec3
    upper: wp.vec3
    speed: float  # the greatest, which is at the surface


@wp.func
def drawn_height(field: SeaField, x: float, z: float) -> float:
    return CORNER + height_of(field, patch_under(field, wp.vec3(in_field(x), 0.0, in_field(z)))) / float(REFINE)


@wp.func
def wave_reading(grid: Grid, flow: Flow, columns: Columns, probe: wp.vec4) -> wp.vec4:
    """As `probe_reading`."""
    point = xyz(probe)
    if not is_in_reach(grid, point):
        return wp.vec4(0.0, 0.0, 0.0, -DEEP - probe[3])
    surface = height_at(flow, point[0], point[2])
    return join(flow_at(flow, point, surface, bed_under(grid, columns, point[0], point[2])), surface - point[1])


@wp.kernel
def read_waves(probes: wp.array[wp.vec4], grid: Grid, flow: Flow, columns: Columns) -> None:
    probes[wp.tid()] = wave_reading(grid, flow, columns, probes[wp.tid()])


@wp.kernel
def read_heights(first: int, points: wp.array[wp.vec4], grid: Grid, columns: Columns, field: SeaField) -> None:
    """The fourth number says whether the waves have the answer."""
    point, bed, heat = xyz(points[first + wp.tid()]), float(0.0), float(0.0)
    near, weights = around(grid, wp.vec2(point[0], point[2]))
    for k in range(4):
        bed += weights[k] * columns.beds[near[k]].top
        heat += weights[k] * columns.heats[near[k]]
    if wp.min(gaps_to_edges(grid, wp.vec2(point[0], point[2]))) < -1.0e-3:
        bed = 0.0
        heat = 0.0
    height = wp.min(wp.max(drawn_height(field, point[0], point[2]), bed), grid.upper[1])
    points[first + wp.tid()] = wp.vec4(0.0, height, 0.0, float(heat <= DRIVEN))


@wp.kernel
def read_velocities(first: int, points: wp.array[wp.vec4], grid: Grid, flow: Flow, columns: Columns) -> None:
    point = xyz(points[first + wp.tid()])
    reading = wave_reading(grid, flow, columns, join(point, 0.0))
    is_within = wp.min(wp.min(point - grid.lower, grid.upper - point)) >= 0.0
    is_wet = is_within and reading[3] >= 0.0 and point[1] >= bed_under(grid, columns, point[0], point[2])
    is_own = not is_solved(grid, columns, int(point[0]), int(point[2]))
    points[first + wp.tid()] = join(
        wp.where(is_wet, xyz(reading), wp.vec3()), float(is_own and (is_wet or reading[3] > -0.5))
    )


@wp.func
def _speed_near(sea: Sea, place: wp.vec3) -> float:
    s, count = stencil_at(sea.flow.sheet, place[0] + 0.5, place[2] + 0.5), sea.waves.shape[0]
    point = s.rows[1] + s.files[1]
    along_x, along_z = sea.planes[(POTENTIAL + 1) * count + point], sea.planes[(POTENTIAL + 2) * count + point]
    return wp.length(wp.vec3(along_x, sea.planes[RISE * count + point], along_z))


@wp.kernel
def tally_rows(first: int, grid: Grid, sea: Sea, columns: Columns, field: SeaField, rows: wp.array[Row]) -> None:
    x, row = PAD + first + wp.tid(), Row()
    row.lower = wp.vec3(NOWHERE)
    row.upper = wp.vec3(-NOWHERE)
    for z in range(PAD, grid.last[2] + 1):
        low, column = wp.vec3(float(x), 0.0, float(z)), column_of(grid, x, z)
        high = wp.min(low + wp.vec3(1.0), grid.upper)
        surface = drawn_height(field, 0.5 * (low[0] + high[0]), 0.5 * (low[2] + high[2]))
        held = held_under(grid, columns, column, surface)
        if held > 0.0 and not is_solved(grid, columns, x, z):
            row.volume += wp.float64(held)
            row.lower = wp.min(row.lower, wp.vec3(low[0], columns.beds[column].top, low[2]))
            row.upper = wp.max(row.upper, wp.vec3(high[0], surface, high[2]))
            row.speed = wp.max(row.speed, _speed_near(sea, low))
    rows[x - PAD] = row


class WaveMeter:
    """A reading comes with whether it is the waves' to give."""

    def __init__(self, waves: Waves, field: SeaField) -> None:
        self._waves, self._field, self._layout = waves, field, waves.layout
        self._soundings = Soundings(waves.machine, waves.layout)
        self._rows = Mailbox(waves.machine, Row, waves.layout.inner[0])
        self._tally = Program(waves.machine, "measure")
        arguments = waves.layout.grid, waves.sea, waves.columns, field, self._rows.array
        self._tally.spread(tally_rows, waves.layout.inner[0], *arguments, grain=64)
        self._rows.receive(self._tally)

    def measure(self) -> Measurement:
        self._tally.run()
        self._waves.machine.wait()
        layout, rows = self._layout, self._rows.rows
        if not (volume := float(rows["volume"].sum())):
            return Measurement(0.0, layout.bounds[[0, 0]], 0.0)
        box = np.array([rows["lower"].min(axis=0), rows["upper"].max(axis=0)])
        box = np.clip(layout.origin + box * layout.cell, *layout.bounds)
        return Measurement(volume * layout.cell**3, box, float(rows["speed"].max()) * layout.cell)

    def heights(self, points_xz: Floats) -> tuple[Floats, np.ndarray]:
        layout, feet = self._layout, points_xz[:, (0, 0, 1)]
        beyond = FARTHEST * layout.cell * self._field.is_open
        feet = np.clip(feet, layout.bounds[0] - beyond, layout.bounds[1] + beyond)
        readings = self._soundings.read(read_heights, feet, self._waves.columns, self._field)
        return layout.origin[1] + readings[:, 1] * layout.cell, readings[:, 3] > 0

    def velocities(self, points: Floats) -> tuple[Floats, np.ndarray]:
        readings = self._soundings.read(read_velocities, points, self._waves.flow, self._waves.columns)
        return readings[:, :3] * self._layout.cell, readings[:, 3] > 0
