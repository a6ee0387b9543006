"""A substep whose pressure is solved on the particles."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.extrapolation import slide
from tarnlight.physics.liquid.smoothed import readings
from tarnlight.physics.liquid.smoothed.feeding import feed
from tarnlight.physics.liquid.smoothed.forces import accelerate
from tarnlight.physics.liquid.smoothed.motion import move_particles
from tarnlight.physics.liquid.smoothed.neighbours import list_neighbours, read_neighbours
from tarnlight.physics.liquid.smoothed.pbf import project_positions
from tarnlight.physics.liquid.smoothed.sph import converge
from tarnlight.physics.liquid.smoothed.swarm import MOST_PARTICLES, SWARM_BYTES, Pace, make_solve, make_swarm
from tarnlight.physics.liquid.smoothed.tension import tighten
from tarnlight.physics.liquid.smoothed.thawing import find_thaws
from tarnlight.physics.liquid.smoothed.touches import find_touches, tally_touches
from tarnlight.physics.liquid.smoothed.viscosity import thicken
from tarnlight.physics.liquid.solids.obstacles import Obstacles
from tarnlight.physics.liquid.solids.probes import Probes
from tarnlight.physics.liquid.substep import Substep, Surroundings
from tarnlight.physics.liquid.to_particles import THICK
from tarnlight.physics.liquid.watch import tension_of
from tarnlight.physics.liquid.water import State, Water, load_into
from tarnlight.physics.liquid.whitewater import Whitewater
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

ITERATIONS = 4  # of PBF, by default
CALMING = 0.8  # the share of the jitter that goes in a substep of the full length
SHORTEST_HORIZON = 0.25  # of that length
# Of the linear solves; see `Progress`. A longer shift would chase modes that the density barely sees.
FLOW_LIMITS, SHIFT_LIMITS = (3, 64, 16, 2.0e-4), (1, 4, 4, 1.0e-3)
FIRST_FALL = 1.0e-3  # cells, over the horizon of the first solve
FIRST_LIMITS = 1, 1024, 64, 2.0e-4 * FIRST_FALL


class SmoothedSubstep(Substep):
    """`longest` is the length that the next substep could have had, `usual` the same at the speed that the scene can
    give, and `last` that of the last one. `head` is the pressure, over the density and in squared cells a second, that
    most of the load is borne at."""

    def __init__(self, water: Water, obstacles: Obstacles, whitewater: Whitewater, around: Surroundings) -> None:
        super().__init__(water, obstacles, whitewater, around)
        machine = water.machine
        self._pace, self._load = Mailbox(machine, Pace), Mailbox(machine, wp.int64, 2)
        self._sent, self._received = [self._pace], [self._load]
        self._pressure = machine.zeros(water.layout.cells, wp.vec2)
        self._borne = machine.zeros(water.layout.cells, int)
        self._needs = 0, False, False
        self.longest = self.usual = self.last = self.head = 0.0
        self._fit()

    def retune(self, liquid: types.Liquid, gravity: float) -> bool:
        cell, needed = self._water.layout.cell, self._needs
        self._viscosity, self._tension = liquid.viscosity / cell**2, tension_of(liquid, gravity, cell) / cell**3
        iterations = (liquid.iterations or ITERATIONS) * (liquid.solver == "pbf")
        self._needs = iterations, self._viscosity >= THICK, self._tension > 0
        return self._needs != needed

    def make_room(self, capacity: int) -> bool:
        machine = self._water.machine
        if capacity > MOST_PARTICLES:
            what = f"room for {capacity:,} particles is more than the {MOST_PARTICLES:,} that can be indexed"
            raise InputError(f"liquid.cell: {what}; use a larger cell")
        machine.require_memory(SWARM_BYTES * capacity, "liquid.cell", "the water", "use a larger cell")
        self._fit()
        self.swarm = make_swarm(machine, capacity, self._obstacles.movers, self._pace.array)
        self._flow, self._shift = make_solve(machine, capacity, True), make_solve(machine, capacity, False)
        return False

    def before_substep(self) -> None:
        status, pace = self._water.status, self._pace
        dt = float(status["dt"])
        status["viscosity"], status["tension"] = self._viscosity, self._tension
        pace["horizon"] = horizon = max(dt, SHORTEST_HORIZON * self.longest)
        pace["ease"] = min(horizon / self.usual, 1.0)
        pace["last_rate"] = self.last and 1 / self.last
        pace["share"], pace["calming"] = dt / horizon, CALMING * min(dt / self.longest, 1.0)

    def after_substep(self) -> None:
        pushes, squares = self._load.rows.tolist()
        self.head = squares / max(pushes, 1) / float(self._pace["horizon"]) ** 2

    def state(self) -> State:
        count = int(self._water.status["kept"])
        return {"pressures": self._water.bins.pressures.numpy()[:count].copy(), "head": np.array([self.head])}

    def load_state(self, state: Mapping[str, Any]) -> None:
        self._fit()
        pressures = np.zeros(len(self._water.bins.moved), np.float32)
        if state:
            load_into(pressures[: len(state["particles"])], state["pressures"], "pressures")
        self._water.bins.moved_pressures.assign(pressures)
        self.head = float(state["head"][0]) if state else 0.0

    def take_weight(self, gravity: float) -> None:
        """Finds the pressure in water that has just been poured, so that it need not sag to build that up."""
        if gravity and self._water.status["kept"]:
            self._pace["horizon"] = math.sqrt(FIRST_FALL / gravity)
            self._weighing.run()
            self._water.machine.wait()
            pressures = self.state()["pressures"].astype(float)
            self.head = float(np.square(pressures).sum() / max(pressures.sum(), 1e-30))

    def compression(self) -> float:
        """The mean excess of the particles' density over that at rest, as a share."""
        self._gauge.run()
        self._water.machine.wait()
        excess, whole = self._excess.rows.tolist()
        return excess / max(whole, 1)

    def _fit(self) -> None:
        """Gives each particle room for a pressure."""
        bins, machine = self._water.bins, self._water.machine
        if not bins.pressures or len(bins.pressures) < len(bins.particles):
            kept = bins.pressures
            bins.pressures, bins.moved_pressures = (machine.zeros(len(bins.particles), float) for _ in range(2))
            if kept:
                wp.copy(bins.pressures, kept)

    def _survey(self, program: Program, *cleared: wp.array) -> None:
        water, coupling, swarm = self._water, self._exchange.coupling, self.swarm
        post(program, cleared=[swarm.loads, coupling.trial, *cleared])
        water.spread(program, find_touches, water.boundary, water.bins, swarm)
        water.spread(program, find_thaws, water.boundary, water.bins, swarm)
        water.spread(program, list_neighbours, water.bins, swarm)
        solves = self._flow, self._shift
        water.spread(program, read_neighbours, water.boundary, coupling, water.bins, swarm, *solves)

    def _write_project(self, program: Program, probes: Probes) -> None:
        water, coupling, swarm, flow = self._water, self._exchange.coupling, self.swarm, self._flow
        iterations, is_thick, has_tension = self._needs
        state = water.boundary, coupling, water.bins, swarm
        self.sources.feel(self._pressure)
        with program.stage("neighbours"):
            surveying, sampling = program.branches(2)
            self._survey(surveying, self._load.array)
            if jets := self.sources.jets:
                feed(surveying, water, swarm, flow, jets)
            self.around.probe(sampling, probes)
        with program.stage("forces"):
            water.spread(program, accelerate, *state, flow, self._shift, water.status.array)
        if has_tension:
            with program.stage("tension"):
                tighten(program, water, swarm, flow)
        if is_thick:
            with program.stage("viscosity"):
                thicken(program, water, coupling, swarm, flow)
        with program.stage("pressure"):
            if iterations:
                project_positions(program, water, coupling, swarm, flow, iterations)
            else:
                converge(program, water, coupling, swarm, flow, FLOW_LIMITS)
            if self._has_solids:
                water.spread(program, tally_touches, *state)
            water.spread(program, readings.average_pressures, water.bins, swarm, flow, self._pressure, self._borne)
            self._hand_over(program, probes, self._pressure, self._borne)
            if not iterations:  # while the host moves the bodies
                converge(program, water, coupling, swarm, self._shift, SHIFT_LIMITS)
        with program.stage("whitewater"):
            water.spread(program, slide, water.boundary, water.fields)
            self._whitewater.add_to(program)
        self._write_readings()

    def _write_readings(self) -> None:
        water, coupling, swarm = self._water, self._exchange.coupling, self.swarm
        self._weighing = program = Program(water.machine, "weight")
        post(program, sent=[self._pace])
        self._survey(program, coupling.motions)
        water.spread(program, readings.let_fall, water.bins, swarm, self._shift, FIRST_FALL)
        converge(program, water, coupling, swarm, self._shift, FIRST_LIMITS)
        water.spread(program, readings.keep_pressures, water.bins, swarm, self._shift)
        self._gauge, self._excess = Program(water.machine, "compression"), Mailbox(water.machine, wp.int64, 2)
        self._survey(self._gauge, self._excess.array)
        water.spread(self._gauge, readings.sum_compression, water.bins, swarm, self._excess.array)
        self._excess.receive(self._gauge)

    def _carry(self, program: Program) -> None:
        water, solves = self._water, (self.swarm, self._flow, self._shift)
        state = water.boundary, self._exchange.coupling, water.bins, *solves
        water.spread(program, move_particles, *state, self._load.array, water.status.array)

    def _close(self, program: Program, has_moved: bool) -> None:
        if self._has_solids:
            self._exchange.settle(program)
