"""Gathers a scene's media, its clouds and its water's scattering into one table, with their grids on the device."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import warp as wp
from msgspec.structs import replace
from numpy.typing import NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import spread_now
from tarnlight.compute.tables import Tables, records
from tarnlight.formats.grids import read_grid
from tarnlight.optics.fogs import clouds as sky
from tarnlight.optics.fogs.fields import BLOCK, Fog, Fogs, blocks_of, firmed, transferred
from tarnlight.optics.materials import AIR, WATER
from tarnlight.optics.waters import absorption_of, scattering_of
from tarnlight.scene import types
from tarnlight.scene.errors import InputError, label, naming
from tarnlight.scene.sea_state import is_open

kernel_module(__name__)

THICKEST = 2000.0  # mean free paths across a medium's shortest side: a path scatters about twice as often
MOST_VALUES = (1 << 31) - 1
MOST_STEPS = 2048  # of a march across a grid
SEA = 1e5  # metres to which open water is murky
CLOUDS_REACH = 32  # clouds from the origin to where the layer ends
SHARPNESS = 14  # the power of the anisotropy that is a peak in water; with 2, as in air, the sun would lose its glow
DROPLETS = 0.85  # their anisotropy


class Row(NamedTuple):
    """`Fog` on the host, field for field."""

    lower: Any
    upper: Any
    host: int
    absorption: Any
    scattering: Any
    emission: Any
    anisotropy: float
    origin: Any = (0, 0, 0)
    scale: Any = (0, 0, 0)
    size: Any = (0, 0, 0)
    first: int = 0
    first_block: int = 0
    first_stop: int = 0
    stops: int = 0
    grain: int = -1
    step: float = 0.0
    peak: float = 0.0


class Filling(NamedTuple):
    """What a fog's grid is made of."""

    source: Any  # its values; or the clouds, with their weather
    unit: float  # the value that is stored as 1
    transfer: NDArray[np.float64]  # [stops, 5]: value, colour and density

    @property
    def key(self) -> object:
        return self.source[0] if isinstance(self.source, tuple) else id(self.source), self.unit, self.transfer.tobytes()


Described = list[tuple[Row, Filling | None]]
NO_TRANSFER = np.zeros((0, 5))


def describe(scene: types.Scene) -> Described:
    """It refuses what cannot be drawn, and changes nothing. Clouds come last."""
    fogs: Described = []
    for number, medium in enumerate(scene.media):
        with naming(f"media.{label(medium.name, number)}"):
            fogs.append(_thin_enough(*_medium(medium)))
    if scene.liquid and any(scattering_of(scene.liquid)):
        with naming("liquid.scattering"):
            fogs.append(_thin_enough(_water(scene.liquid)))
    if scene.clouds and (scene.clouds.cover or scene.clouds.weather):
        with naming("clouds"):
            fogs.append(_thin_enough(*_clouds(scene.clouds)))
    fogs = [(row, filling) for row, filling in fogs if np.any([row.absorption, row.scattering, row.emission])]
    if sum(_count(row) for row, _ in fogs) > MOST_VALUES:
        raise InputError(f"media: their grids have more than {MOST_VALUES:,} voxels in all; use fewer or coarser ones")
    return fogs


def _thin_enough(row: Row, filling: Filling | None = None) -> tuple[Row, Filling | None]:
    rate = max(np.add(row.scattering, row.absorption) if filling else row.scattering)
    if (depth := rate * min(np.subtract(row.upper, row.lower))) > THICKEST:
        raise InputError(
            f"is {depth:,.0f} mean free paths across its shortest side where it is densest, and the limit is "
            f"{THICKEST:,.0f}; lower its coefficients or its density"
        )
    return row._replace(peak=row.peak or max(row.anisotropy, 0) ** 2), filling


def _water(liquid: types.Liquid) -> Row:
    lower, upper = np.array(liquid.bounds, float) + np.array([[-1e-3], [1e-3]])
    if is_open(liquid):
        lower[::2], upper[::2] = -SEA, SEA
    peak = max(liquid.anisotropy, 0) ** SHARPNESS
    return Row(lower, upper, WATER, (0, 0, 0), scattering_of(liquid), (0, 0, 0), liquid.anisotropy, peak=peak)


def collisions_in(liquid: types.Liquid | None) -> float:
    """How often green light scatters in the blunt water before it is absorbed, or has come through."""
    if not liquid:
        return 0.0
    absorption = liquid.absorption[1] if liquid.absorption else absorption_of(liquid, np.array([550.0]))[0]
    water = _water(liquid)
    return float(max(water.scattering) * (1 - water.peak) / (absorption + 0.2 / min(water.upper - water.lower)))


def _medium(medium: types.Medium) -> tuple[Row, Filling | None]:
    grid, host = read_grid(medium), WATER if medium.within == "water" else AIR
    coefficients = np.array([medium.absorption, medium.scattering, medium.emission])
    if grid is None:
        assert medium.bounds and isinstance(medium.density, float | int)
        a, s, e = coefficients * medium.density
        return Row(medium.bounds[0], medium.bounds[1], host, a, s, e, medium.anisotropy), None
    unit = peak = float(grid.values.max())
    transfer = NO_TRANSFER
    if stops := medium.transfer:
        unit, peak = 1.0, max(stop.density for stop in stops)
        transfer = np.array([(stop.value, *stop.color, stop.density / (peak or 1)) for stop in stops])
    (lower, upper), (a, s, e), shape = grid.bounds, coefficients * peak, grid.values.shape
    scale = shape / (upper - lower)
    step = max(1 / scale.max(), (upper - lower).max() / MOST_STEPS)
    row = Row(lower, upper, host, a, s, e, medium.anisotropy, lower, scale, shape, step=step)
    return row, Filling(grid.values, unit or 1, transfer)


def _clouds(clouds: types.Clouds) -> tuple[Row, Filling]:
    reach, side, size = CLOUDS_REACH * clouds.size, sky.ACROSS * clouds.size, (sky.SIDE, sky.HEIGHT, sky.SIDE)
    lower, upper = (-reach, clouds.base, -reach), (reach, clouds.base + clouds.thickness, reach)
    scale, origin = np.divide(size, (side, clouds.thickness, side)), (-side / 2, clouds.base, -side / 2)
    row = Row(lower, upper, AIR, (0, 0, 0), (clouds.scattering,) * 3, (0, 0, 0), DROPLETS, origin, scale, size)
    shape = replace(clouds, wind=(0, 0), scattering=1, base=0)
    return row._replace(grain=0, step=0.7 / scale.max()), Filling((shape, sky.weather_of(clouds)), 1, NO_TRANSFER)


def _count(row: Row) -> int:
    return int(np.prod(np.add(row.size, 2))) + sky.GRAIN_VALUES * (row.grain >= 0) if row.size[0] else 0


def _blocks(row: Row) -> int:
    return int(np.prod(-(-np.array(row.size) // BLOCK)))


class FogTable:
    def __init__(self, tables: Tables) -> None:
        self._tables, self.fogs = tables, Fogs()
        self._filled: Sequence[Filling] = ()
        self.box = Mailbox(tables.machine, Fog, 0)
        """A pass must send it."""
        self.show([], None)

    def show(self, described: Described, clouds: types.Clouds | None) -> None:
        rows, values, blocks, stops = [], 0, 0, 0
        for row, filling in described:
            grain = values + sky.FIELD_VALUES if row.grain >= 0 else -1
            own = len(filling.transfer) if filling else 0
            rows.append(row._replace(first=values, first_block=blocks, first_stop=stops, stops=own, grain=grain))
            values, blocks, stops = values + _count(row), blocks + _blocks(row), stops + own
        if len(rows) != len(self.box.rows):
            self.box = Mailbox(self._tables.machine, Fog, len(rows))
        self.box.rows[:] = records(Fog, [tuple(row) for row in rows])
        self.rows, self._clouds = rows, clouds if rows and rows[-1].grain >= 0 else None
        fillings = [filling for _, filling in described if filling]
        fogs, tables = self.fogs, self._tables
        fogs.all = self.box.array
        fogs.values, fogs.peaks = tables.room("fog values", values, float), tables.room("fog peaks", blocks, float)
        table = np.vstack([NO_TRANSFER, *(it.transfer for it in fillings)])
        fogs.knots, fogs.transfers = tables.put("knots", table[:, 0], float), tables.put("stops", table[:, 1:], wp.vec4)
        if [it.key for it in fillings] != [it.key for it in self._filled]:
            self.box.array.assign(self.box.rows)
            for number, (row, (_, filling)) in enumerate(zip(rows, described, strict=True)):
                if filling:
                    self._fill(number, row, filling)
        self._filled = fillings

    def drift(self, time: float) -> bool:
        """Whether the wind has moved the clouds since the last call."""
        if not self._clouds:
            return False
        side, origin = sky.ACROSS * self._clouds.size, self.box.rows["origin"][-1]
        before = origin.tolist()
        origin[::2] = [(speed * time) % side - side / 2 for speed in self._clouds.wind]
        return bool(origin.tolist() != before)

    def _fill(self, number: int, row: Row, filling: Filling) -> None:
        machine, values = self._tables.machine, self.fogs.values[row.first : row.first + _count(row)]
        if isinstance(filling.source, tuple):
            sky.make_clouds(machine, filling.source[0], filling.source[1], values)
        else:
            source = wp.array(filling.source.reshape(-1), dtype=float, device=machine.device, copy=machine.is_cuda)
            spread_now(machine, store_values, len(values), source, wp.vec3i(*row.size), filling.unit, values)
        spread_now(machine, find_peaks, _blocks(row), self.fogs, number)
        machine.wait()


@wp.kernel
def store_values(first: int, source: wp.array[float], size: wp.vec3i, unit: float, values: wp.array[float]) -> None:
    i = first + wp.tid()
    voxel = wp.min(wp.max(sky.voxel_of(i, size), wp.vec3i()), size - wp.vec3i(1))
    values[i] = source[(voxel[0] * size[1] + voxel[1]) * size[2] + voxel[2]] / unit


@wp.kernel
def find_peaks(first: int, fogs: Fogs, number: int) -> None:
    """Of all the voxels that a block's points are interpolated from."""
    i, fog = first + wp.tid(), fogs.all[number]
    blocks, low, high = blocks_of(fog.size), float(3.0e38), float(-3.0e38)
    start = BLOCK * wp.vec3i(i // (blocks[1] * blocks[2]), (i // blocks[2]) % blocks[1], i % blocks[2])
    end = wp.min(start + wp.vec3i(BLOCK), fog.size) + wp.vec3i(2)
    for x in range(start[0], end[0]):
        for y in range(start[1], end[1]):
            for z in range(start[2], end[2]):
                value = fogs.values[fog.first + (x * (fog.size[1] + 2) + y) * (fog.size[2] + 2) + z]
                low = wp.min(low, value)
                high = wp.max(high, value)
    peak = wp.where(fog.grain < 0, high, firmed(high))
    if fog.stops > 0:
        peak = wp.max(transferred(fogs, fog, low)[3], transferred(fogs, fog, high)[3])
        for row in range(fog.first_stop, fog.first_stop + fog.stops):
            peak = wp.max(peak, wp.where(low < fogs.knots[row] and fogs.knots[row] < high, fogs.transfers[row][3], 0.0))
    fogs.peaks[fog.first_block + i] = peak
