"""Zakharov's equations at finite depth: their state, and the order of a substep."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.solids import Solids
from tarnlight.physics.liquid.grid import PAD, Layout
from tarnlight.physics.liquid.water import State, load_into, view_as_floats
from tarnlight.physics.movers import LONGEST_SUBSTEP, Floats
from tarnlight.physics.waves import modes, products
from tarnlight.physics.waves.basis import Basis
from tarnlight.physics.waves.columns import COLUMN_BYTES, make_columns, sound_columns
from tarnlight.physics.waves.sampling import Flow, make_sheet
from tarnlight.physics.waves.spectrum import Ambient, Medium, ambient_sea, calm_around, standing_heights
from tarnlight.physics.waves.state import AMBIENT_HEIGHT, PLANES, STEEPEST, Sea, Tick, Wave
from tarnlight.physics.waves.transform import ALONG_X, ALONG_Z, VALUE, Transform
from tarnlight.scene import types
from tarnlight.scene.sea_state import waves_of

KINDS = VALUE, VALUE, ALONG_X, ALONG_Z, VALUE, ALONG_X, ALONG_Z, VALUE, VALUE, VALUE, VALUE
POINT_BYTES = 420
MOST_TURN = 0.5  # radians of the finest wave in a substep
MARGIN = 0.125  # of each side: the zone that absorbs
OPACITY = 9.0  # its greatest rate, over that at which the fastest wave crosses it
WHITECAP = 0.3  # the slope at which a crest foams, unless wind makes it sooner
FRESH = 0.1  # of the white on a sea, the share that is breaking
GRAIN = 1 << 12  # items that are worth a CPU's thread


class Waves:
    """`ahead` is the share of a substep by which the flow under the surface leads it."""

    def __init__(self, machine: Machine, layout: Layout, scene: types.Scene, seed: int, ahead: float = 0.0) -> None:
        assert scene.liquid
        self.machine, self.layout, self.basis, self._ahead = machine, layout, Basis.of(layout, scene.liquid), ahead
        basis, medium = self.basis, Medium.of(layout, scene.liquid, scene.gravity)
        self.count = count = math.prod(basis.shape)
        size = POINT_BYTES * count + COLUMN_BYTES * layout.size[0] * layout.size[2]
        machine.require_memory(size, "liquid.cell", "the waves' grid", "use a larger cell or smaller bounds")
        self._standing = standing_heights(basis, layout, waves_of(scene.liquid).modes)
        self.columns, self.sea, flow = make_columns(machine, layout), Sea(), Flow()
        self.tick, self._peaks = Mailbox(machine, Tick), Mailbox(machine, int, 2)
        sea, self._planes = self.sea, PLANES if basis.x.is_periodic else AMBIENT_HEIGHT
        sea.tick, sea.peaks, sea.surplus = self.tick.array, self._peaks.array, machine.zeros(1, wp.int64)
        sea.planes, sea.products = (machine.zeros(n * count, float) for n in (self._planes, basis.order + 1))
        sea.inner, sea.waves = machine.zeros(count * (basis.order == 3), float), machine.zeros(count, Wave)
        flow.modes, sea.amplitudes, sea.ambient, sea.before, sea.foam = (
            machine.zeros(count, wp.vec2) for _ in range(5)
        )
        flow.sheet, flow.depth, flow.heights = make_sheet(basis), medium.depth, sea.planes[:count]
        flow.layers = max(math.ceil(math.log2(medium.depth + 1)), 2) + 1
        flow.potentials = machine.zeros(2 * flow.layers * count, float)
        sea.flow = self.flow = flow
        self._surface, self._layers = (Transform(machine, basis, n) for n in (self._planes, 2 * flow.layers))
        sea.margins = wp.vec2(MARGIN * layout.sides)
        self._given: object = None
        self.seed = seed % 2**63
        self.retune(scene)

    def approve(self, scene: types.Scene) -> Ambient:
        """Raises what `retune` would."""
        assert scene.liquid
        if _given(scene, self.seed) == self._given:
            return self._ambient
        return ambient_sea(self.basis, self.layout, scene.liquid, scene.gravity, self.seed)

    def retune(self, scene: types.Scene) -> bool:
        """The sea as it is then drifts towards that of the new wind. Says whether the planes are out of date."""
        assert scene.liquid
        liquid, basis, sea, tick = scene.liquid, self.basis, self.sea, self.tick
        self._ambient = ambient = self.approve(scene)
        self._scene, medium, wind = scene, Medium.of(self.layout, liquid, scene.gravity), waves_of(liquid).wind
        tick["gravity"], tick["tension"] = medium.gravity, medium.tension
        tick["viscosity"], tick["whiteness"] = liquid.viscosity / self.layout.cell**2, min(liquid.whitewater, 4)
        tick["energy"], tick["whitecap"] = ambient.energy * bool(ambient.slope), _whitecap(wind, ambient.slope)
        if _given(scene, self.seed) == self._given:
            return False
        self._given, self._medium = _given(scene, self.seed), medium
        self._frequencies = medium.frequency(basis.wavenumbers)
        splines = 9 / np.outer(*(2 + np.cos(axis.wavenumbers * axis.spacing) for axis in (basis.x, basis.z)))
        rows = np.dstack([basis.wavenumbers, basis.finenesses, splines, self._frequencies])
        view_as_floats(sea.waves).assign(rows.reshape(-1, 4))
        sea.amplitudes.assign(ambient.amplitudes.astype(np.complex64, order="C").view(np.float32).reshape(-1, 2))
        width, spacing = min(sea.margins), min(basis.x.spacing, basis.z.spacing)
        tick["absorption"] = OPACITY * math.sqrt(medium.gravity * min(medium.depth, width / (2 * math.pi))) / width
        tick["eddies"] = 0.2 * spacing * math.sqrt(medium.gravity * min(spacing, medium.depth))
        self.longest_substep = min(LONGEST_SUBSTEP, MOST_TURN / float(medium.frequency(np.array(max(basis.limits)))))
        return True

    def start(self, seed: int, placed: Sequence[Placed] = ()) -> None:
        """Standing waves fade out where the edges absorb, and the ambient sea around boats, which it might swamp."""
        self.seed, basis = seed % 2**63, self.basis
        self.retune(self._scene)
        fades = (
            np.sin(np.pi / 2 * np.clip(np.minimum(axis.points - PAD, upper - axis.points) / margin, 0, 1)) ** 2
            for axis, upper, margin in zip(
                (basis.x, basis.z), np.array(self.layout.grid.upper)[::2], self.sea.margins, strict=True
            )
        )
        heights = basis.to_modes(self._standing * (np.outer(*fades) if basis.x.is_periodic else 1))
        amplitudes, rises = self._ambient.amplitudes, np.maximum(self._medium.rise(basis.wavenumbers), 1e-30)
        sea = [amplitudes.real, amplitudes.imag * self._frequencies / rises]
        boats = [
            it
            for it, item in zip(placed, self._scene.objects, strict=False)
            if item.body and isinstance(item.shape, types.Hull)
        ]
        if boats and self._ambient.energy:
            calm = calm_around(basis, self.layout, amplitudes, boats)
            sea = [basis.to_modes(calm * basis.to_points(part)) for part in sea]
        self.load_modes(heights + sea[0], sea[1])

    def load_modes(self, heights: Floats, potentials: Floats) -> None:
        state = np.dstack([heights, potentials]) * (self.basis.finenesses < 1)[..., None]
        state[0, 0] = 0
        for array in self._arrays().values():
            array.zero_()
        self.flow.modes.assign(state.reshape(-1, 2))

    def sound(self, solids: Solids) -> None:
        """Finds the bed and the shore."""
        program, layout = Program(self.machine, "beds"), self.layout
        program.spread(
            sound_columns, len(self.columns.beds), layout.grid, solids, self.columns, self.flow.depth, grain=256
        )
        program.run()
        x, z = (np.clip(side - np.arange(n), 0, 1) for side, n in zip(layout.sides, layout.inner[::2], strict=True))
        taken = layout.columns(self.columns.beds.numpy())["taken"].astype(float)
        self.still_volume = float(x @ np.maximum(self.flow.depth - taken, 0) @ z)

    def plan(self, time: float, dt: float, last: float) -> None:
        """For a substep that ends at `time` and follows one of length `last`; or for the planes alone at that time."""
        self.tick["time"], self.tick["dt"], self.tick["lead"] = time, dt, 0.5 * min(dt / last, 2) if last else 0

    @property
    def steepest(self) -> float:
        """Of the last substep, once it is received."""
        return float(self._peaks.rows.view(np.float32)[STEEPEST])

    @property
    def cleared(self) -> list[wp.array]:
        """Before a substep, as the `tick` is sent."""
        return [self.sea.peaks, self.sea.surplus]

    @property
    def received(self) -> list[Mailbox]:
        """After it."""
        return [self._peaks]

    def add_substep(self, program: Program) -> None:
        """`add_surface` must follow."""
        sea, count, transform = self.sea, self.count, self._surface
        if self.basis.order == 3:
            program.spread(products.multiply_rise, count, sea, grain=8 * GRAIN)
            transform.to_modes(program, sea.inner, 1)
            program.spread(modes.scale_by_rise, count, sea, grain=GRAIN)
            transform.to_points(program, sea.inner, [VALUE])
        workers = count_workers(self.machine, 2 * count)
        program.spread(products.multiply, workers, sea, self.layout.grid, self.columns, workers, grain=1)
        transform.to_modes(program, sea.products, self.basis.order + 1)
        program.spread(modes.propagate, count, sea, grain=GRAIN)

    def add_surface(self, program: Program) -> None:
        program.spread(modes.lay_surface, self.count, self.sea, grain=GRAIN)
        self._surface.to_points(program, self.sea.planes, KINDS[: self._planes])

    def add_layers(self, program: Program) -> None:
        """It may run beside `add_surface`."""
        program.spread(modes.lay_layers, self.count, self.sea, self._ahead, grain=GRAIN)
        self._layers.to_points(program, self.flow.potentials, [VALUE] * 2 * self.flow.layers)

    def refresh(self, time: float, last: float) -> None:
        """Makes the planes as the substep that ended at `time` left them."""
        program = Program(self.machine, "waves")
        self.plan(time, last, 0)
        post(program, sent=[self.tick], cleared=self.cleared)
        self.add_surface(program)
        self.add_layers(program)
        program.run()
        self.machine.wait()
        self._peaks.rows[:] = 0

    def state(self) -> State:
        arrays = {name: wp.clone(view_as_floats(array)) for name, array in self._arrays().items()}
        return {**arrays, "waves.seed": np.array([self.seed])}

    def load_state(self, state: Mapping[str, Any]) -> None:
        """`refresh` must follow."""
        self.seed = int(state["waves.seed"][0])
        self.retune(self._scene)
        for name, array in self._arrays().items():
            load_into(view_as_floats(array), state[name], name)

    def _arrays(self) -> dict[str, wp.array]:
        return {"waves.modes": self.flow.modes, "waves.terms": self.sea.before, "waves.foam": self.sea.foam}


def _given(scene: types.Scene, seed: int) -> object:
    """All that the tables by mode depend on, and that an edit can change."""
    assert scene.liquid
    waves = waves_of(scene.liquid)
    return waves.wind, waves.swells, scene.gravity, scene.liquid.tension / scene.liquid.density, seed


def _whitecap(wind: types.Wind | None, slope: float) -> float:
    """Wind whitens a share of the sea (Monahan and O'Muircheartaigh 1980), though the grid may be too coarse to break
    it. Slopes follow Rayleigh's law, and the steepest are taken."""
    if not (wind and slope):
        return WHITECAP
    return min(WHITECAP, slope * math.sqrt(-math.log(min(FRESH * 3.84e-6 * wind.speed**3.41, 0.05))))
