"""Which of viscosity, tension and FLIP a scene needs. One that it does not need is neither launched nor allocated."""

from collections.abc import Callable

import warp as wp

from tarnlight.compute.program import Program
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.forces.drops import Drops, balance, make_drops
from tarnlight.physics.liquid.forces.flip import keep_residuals
from tarnlight.physics.liquid.forces.tension import pull_surface
from tarnlight.physics.liquid.forces.viscosity import Viscosity
from tarnlight.physics.liquid.pressure.projection import Pressure
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.sources import Sources
from tarnlight.physics.liquid.to_particles import THICK
from tarnlight.physics.liquid.watch import tension_of
from tarnlight.physics.liquid.water import Water
from tarnlight.scene import types

LIGHT = 1.0  # the weight of a cell over its tension: in lighter ones, the errors in a drop's curvature would show


class Forces:
    def __init__(self, water: Water, pressure: Pressure, sources: Sources) -> None:
        self._water, self._pressure, self._sources = water, pressure, sources
        self._viscosity: Viscosity | None = None
        self._laws = {"viscosity": 0.0, "tension": 0.0, "flip": 0.0}
        self._needs = False, False, False, False
        self._drops = Drops()

    def retune(self, liquid: types.Liquid, gravity: float) -> bool:
        """Says whether the programs must be written, and the particles read, again."""
        cell, needed = self._water.layout.cell, self._needs
        viscosity, tension = liquid.viscosity / cell**2, tension_of(liquid, gravity, cell) / cell**3
        self._laws = {"viscosity": viscosity, "tension": tension, "flip": liquid.flip}
        self._needs = viscosity >= THICK, tension > 0, gravity / cell < LIGHT * tension, liquid.solver == "flip"
        if self._needs[2] != needed[2]:
            self._drops = make_drops(self._water) if self._needs[2] else Drops()
        self._viscosity = (self._viscosity or Viscosity(self._water)) if self._needs[0] else None
        return self._needs != needed

    def before_substep(self) -> None:
        for name, value in self._laws.items():
            self._water.status[name] = value

    def add_to(self, program: Program, coupling: Coupling, has_bodies: bool, solve: Callable[[Program], None]) -> None:
        """Before the pressure. Viscosity must resist the flow that gravity and pressure drive, so it has them `solve`d
        once beforehand; the projection that follows starts from that answer."""
        water, status = self._water, self._water.status.array
        _, has_tension, has_drops, is_flip = self._needs
        water.bins.residuals = water.machine.zeros(len(water.bins.particles) * is_flip, wp.vec3)
        if is_flip:
            fields = Fields()
            fields.flow, fields.ages = water.fields.faces, water.fields.ages
            with program.stage("flip"):
                water.spread(program, keep_residuals, water.boundary, fields, water.bins, status)
        if has_tension:
            with program.stage("tension"):
                water.spread(program, pull_surface, water.boundary, water.fields, self._drops.jumps, status)
                if has_drops:
                    balance(program, water, self._drops)
        if self._viscosity:
            with program.stage("viscosity"):
                self._viscosity.prepare(program)
                solve(program)
                if has_bodies:
                    self._pressure.push_solids(program, coupling)
                self._pressure.push_water(program)
                self._viscosity.solve(program, coupling, has_bodies, self._sources)
