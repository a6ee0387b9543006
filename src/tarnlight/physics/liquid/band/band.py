"""When the band is worth its passes, and their order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.program import Program
from tarnlight.physics.liquid.band.calm import Span, count_deep
from tarnlight.physics.liquid.band.stores import CELL_BYTES, Store, shore_weights
from tarnlight.physics.liquid.band.trade import announce_all, carry_stores, return_water
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.sums import sum_cells
from tarnlight.physics.liquid.water import State, Water, load_into, view_as_floats
from tarnlight.scene import types

SURVEY = 240  # substeps between looks for deep water, until there is some
LEAST_SHARE, LEAST_CELLS = 0.2, 500  # of the liquid, that must be deep
MARGIN = 2.0  # cells around inlets and drains, which work on particles


class Band:
    """A scene with little deep water allocates and launches none of this."""

    kernels = carry_stores, return_water, announce_all, count_deep

    def __init__(self, water: Water) -> None:
        self._water, self.is_on, self._wants_blocks = water, False, False
        self._counts = water.machine.zeros(2, int)
        self._reserved = water.machine.zeros(0, Span)

    @property
    def is_allocated(self) -> bool:
        return bool(self._water.stores.cells)

    @property
    def is_coarse(self) -> bool:
        return self._wants_blocks and self.is_allocated

    @property
    def most_returned(self) -> int:
        """Particles, in the next substep."""
        return 8 * int(self._water.status["retired"])

    def retune(self, liquid: types.Liquid) -> bool:
        """Says whether the programs must be written again."""
        was_coarse, layout = self.is_coarse, self._water.layout
        self._is_wanted, self._wants_blocks = (
            liquid.narrow_band is not False and liquid.solver in ("apic", "flip"),
            liquid.coarse_pressure,
        )
        boxes = [np.add(inlet.position, [[-inlet.radius], [inlet.radius]]) for inlet in liquid.inlets]
        boxes += [np.array(drain.bounds) for drain in liquid.drains]
        spans = np.reshape([layout.to_cells(box) + np.array([[-MARGIN], [MARGIN]]) for box in boxes], (-1, 2, 3))
        is_resized = len(spans) != len(self._reserved)
        if is_resized:
            self._reserved = self._water.machine.zeros(len(spans), Span)
        if len(spans):
            self._reserved.assign(spans)
        return (is_resized and self.is_allocated) or self.is_coarse != was_coarse

    def before_substep(self, substeps: int) -> bool:
        """Says the same."""
        was_allocated = self.is_allocated
        if self._is_wanted and not self.is_on and substeps % SURVEY == 0:
            self._counts.zero_()
            self._survey.run()
            deep, liquid = self._counts.numpy()
            self._switch(deep >= max(LEAST_SHARE * liquid, LEAST_CELLS))
        self._water.status["retires"] = self._is_wanted and self.is_on
        return self.is_allocated != was_allocated

    def add_to(self, program: Program, coupling: Coupling) -> None:
        """Once the particles have moved, and just before they are sorted."""
        water = self._water
        self._survey = Program(water.machine, "survey")
        water.launch(self._survey, count_deep, water.boundary, water.fields, self._counts)
        if self.is_allocated:
            common, status = (water.boundary, water.fields, water.bins, water.stores), water.status.array
            with program.stage("band"):
                water.spread(program, carry_stores, *common, self._reserved, coupling, status)
                sum_cells(program, water.layout.grid, water.tiles, water.bins.counts, water.bins.starts)
                water.spread(program, return_water, *common, status)

    def refresh(self, program: Program) -> None:
        water = self._water
        if self.is_allocated:
            water.launch(program, announce_all, water.boundary, water.bins, water.stores)

    def state(self) -> State:
        return {"band": wp.clone(view_as_floats(self._water.stores.cells))} if self.is_on else {}

    def load_state(self, state: Mapping[str, Any]) -> bool:
        """Says whether the programs must be written again."""
        was_allocated = self.is_allocated
        self._switch("band" in state)
        if self.is_on:
            load_into(view_as_floats(self._water.stores.cells), state["band"], "band")
        elif was_allocated:
            self._water.stores.cells.zero_()
        return self.is_allocated != was_allocated

    def _switch(self, is_on: bool) -> None:
        self.is_on, machine, stores, cells = is_on, self._water.machine, self._water.stores, self._water.layout.cells
        if is_on and not self.is_allocated:
            machine.require_memory(CELL_BYTES * cells, "liquid.narrow_band", "the band", "set it to false")
            stores.cells, stores.weights = machine.zeros(cells, Store), machine.array(shore_weights(), float)
            stores.shores, stores.around, stores.surplus, stores.cover = (
                machine.zeros(cells, kind) for kind in (int, int, float, int)
            )
