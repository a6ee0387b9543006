"""The device's arrays for some soft objects, and the order of their steps."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.compute.tables import records
from tarnlight.compute.workers import count_workers
from tarnlight.physics.bodies.walls import WALL_FRICTION
from tarnlight.physics.course import Course
from tarnlight.physics.soft import baths, crossings, meeting, motion, snags
from tarnlight.physics.soft.bending import bend_hinges, make_bending
from tarnlight.physics.soft.contacts import make_contacts
from tarnlight.physics.soft.elasticity import make_elasticity, stress_nodes
from tarnlight.physics.soft.making.pieces import Piece
from tarnlight.physics.soft.nodes import Flight, Nodes, Part, Stuff, Tick
from tarnlight.physics.soft.pressing import press_contacts
from tarnlight.physics.soft.riders import Convoy, ride
from tarnlight.physics.soft.stretch import Stretch
from tarnlight.physics.soft.survey import Survey
from tarnlight.physics.soft.touches import Nearby, Touches

NODE_BYTES = 1900
HEAVY = 2048  # nodes that are worth a second thread, in a kernel that visits their neighbours


class Solver:
    """Cloth and rope take steps of at most `longest`. A substep is `begin`, then `soak` once the liquid has answered
    the `readings`, some `round`s, and `end`."""

    begin: Program
    soak: Program
    round: Program
    end: Program

    def __init__(
        self, machine: Machine, pieces: Sequence[Piece], stuffs: np.ndarray, longest: float, iterations: int
    ) -> None:
        self._machine, nets = machine, [piece.net for piece in pieces]
        self.starts = np.cumsum([0, *(len(net.points) for net in nets)], dtype=np.int32)
        self.count = count = int(self.starts[-1])
        machine.require_memory(NODE_BYTES * count, "objects", f"a set of {count:,} soft nodes", "use larger cells")
        self.parts, self.tick = Mailbox(machine, Part, len(pieces)), Mailbox(machine, Tick)
        self.nodes = nodes = Nodes()
        placed = list(zip(self.starts[:-1].tolist(), pieces, strict=True))
        nodes.places, self.readings = (machine.zeros(count, wp.vec4) for _ in range(2))
        nodes.lost, nodes.soaks = (machine.zeros(count, wp.vec3) for _ in range(2))
        nodes.flights, nodes.extremes = machine.zeros(count, Flight), machine.zeros(count, wp.vec2)
        nodes.ties, nodes.wets = machine.zeros(count, int), machine.zeros(count, float)
        nodes.rests = machine.array(np.vstack([np.column_stack([it.net.points, it.masses]) for it in pieces]), wp.vec4)
        nodes.areas = machine.array(np.concatenate([piece.areas for piece in pieces]), float)
        nodes.rings = machine.array(np.vstack([piece.net.rings + first for first, piece in placed]), wp.vec4i)
        nodes.faces = machine.array(np.vstack([piece.net.faces + first for first, piece in placed]), wp.vec3i)
        nodes.owners = machine.array(np.arange(len(pieces)).repeat(np.diff(self.starts)), int)
        nodes.stuffs, nodes.parts, nodes.tick = machine.array(stuffs, Stuff), self.parts.array, self.tick.array
        self.may_touch = len(pieces) > 1 or pieces[0].table.self_collision
        edges = np.vstack([piece.net.edges + first for first, piece in placed]) if self.may_touch else np.zeros((0, 2))
        self._crossings = crossings.make_crossings(machine, edges)
        weaves = [(first, piece.weave) for first, piece in placed if piece.weave]
        solids = [(first, piece.form.strains, piece.moduli) if piece.moduli else None for first, piece in placed]
        self._stretch = Stretch(machine, weaves, longest, iterations) if weaves else None
        self._bending, self.elasticity = (
            make_bending(machine, weaves, count, longest),
            make_elasticity(machine, solids, count),
        )
        self._contacts, self._baths = (
            make_contacts(machine, count, len(nodes.faces) + len(edges)),
            machine.zeros(count, baths.Bath),
        )
        self._snags, self._left = machine.zeros(len(nodes.faces), wp.vec4), machine.zeros(1, int)
        self.touches: Touches | None = None
        masses = np.array([piece.masses.sum() for piece in pieces])
        self.survey, self.surveying = (
            Survey(machine, self.starts, masses, stuffs["spacing"]),
            Program(machine, "survey"),
        )
        self.survey.add_to(self.surveying, nodes)
        self.survey.box.receive(self.surveying)

    @property
    def memories(self) -> dict[str, wp.array]:
        """All that one step leaves to the next."""
        nodes = self.nodes
        arrays = {name: getattr(nodes, name) for name in ("places", "flights", "lost", "ties", "wets", "extremes")}
        arrays |= {"holds": self._contacts.holds, "loads": self._contacts.loads, "snags": self._snags}
        arrays["tensions"] = self._stretch and self._stretch.tensions
        return {name: array for name, array in arrays.items() if array is not None}

    def forget(self, ties: np.ndarray) -> None:
        for array in self.memories.values():
            array.zero_()
        self.nodes.ties.assign(ties)
        self._snags.fill_(wp.vec4(snags.NONE))

    def put(self, places: np.ndarray, velocities: np.ndarray) -> None:
        flights = self.nodes.flights.numpy().copy()
        flights["velocity"] = velocities
        self.nodes.places.assign(places.astype(np.float32))
        self.nodes.flights.assign(flights)

    def write(self, course: Course, convoy: Convoy, anchors: np.ndarray, frictions: list[float]) -> None:
        """`anchors` are `Anchor`s, and `frictions` go by solid."""
        machine, nodes, count = self._machine, self.nodes, self.count
        self.ground = ground = snags.Ground()
        ground.obstacles, ground.snags = course.obstacles, self._snags
        ground.frictions = machine.array([WALL_FRICTION, *frictions], float)
        self.begin, self.soak, self.round, self.end = (Program(machine, "soft") for _ in range(4))
        post(self.begin, sent=[self.tick, self.parts, convoy.box, course.moves])
        self.begin.spread(motion.begin_substep, count, nodes)
        self.begin.spread(baths.aim_probes, count, nodes, self.readings)
        self.soak.spread(baths.take_readings, count, nodes, self.readings, self._baths)
        with self.round.stage("soft search"):
            self._add_search(self.round, course)
        with self.round.stage("soft steps"):
            self.round.launch(motion.begin_round, 1, nodes.tick, self._left)
            with self.round.repeat(self._left) as step:
                self._add_step(step, convoy, machine.array(anchors, meeting.Anchor))
        self.survey.add_to(self.end, nodes)
        post(self.end, received=[self.survey.box, convoy.box])

    def _add_search(self, program: Program, course: Course) -> None:
        nodes = self.nodes
        program.spread(baths.fill_baths, self.count, nodes, self.readings, self._baths)
        course.add_to(program)
        program.spread(snags.sound_nodes, self.count, nodes, self.ground)
        if course.numbers:
            program.spread(snags.find_snags, len(nodes.faces), nodes, self.ground, self._contacts.holds, grain=HEAVY)
        if self.may_touch:
            self.touches = self.touches or Touches(self._machine, nodes)
            self.touches.add_to(program)
            state = self.touches.nearby, self._crossings, self._contacts
            program.spread(crossings.find_crossings, len(self._crossings.edges), nodes, *state, grain=HEAVY)

    def _add_step(self, step: Program, convoy: Convoy, anchors: wp.array) -> None:
        nodes, count, contacts, riders, ground = self.nodes, self.count, self._contacts, convoy.riders, self.ground
        nearby, workers = self.touches.nearby if self.touches else Nearby(), count_workers(self._machine, count)
        if self.elasticity.links is not None:
            step.spread(stress_nodes, count, nodes, self.elasticity, grain=HEAVY)
        if self._bending.hinges is not None:
            step.spread(bend_hinges, len(self._bending.hinges), nodes, self._bending)
        step.spread(meeting.meet_nodes, count, nodes, ground, nearby, anchors, contacts, riders)
        if len(ground.frictions) > 1:
            step.spread(meeting.meet_faces, len(nodes.faces), nodes, ground, contacts, riders)
        step.spread(crossings.meet_edges, len(self._crossings.edges), nodes, self._crossings, contacts, riders)
        step.spread(motion.push_nodes, count, nodes, self._bending, self.elasticity, self._baths, contacts, grain=HEAVY)
        if self._stretch:
            self._stretch.add_to(step, nodes)
        step.spread(press_contacts, workers, workers, nodes, contacts, riders, grain=1)
        step.spread(motion.land_nodes, count, nodes, contacts, riders)
        step.launch(ride, len(riders.all), riders, ground.obstacles, nodes.tick, self._left, contacts.listed)


def stuffs_of(pieces: Sequence[Piece], liquid_cell: float | None, longest: float, lift: float) -> np.ndarray:
    """`lift` is the weight of a cubic metre of the liquid. A node's buoyancy must not change too fast for a step."""
    rows = []
    for piece in pieces:
        net, table = piece.net, piece.table
        girth = max(piece.thickness or net.spacing, 0.1 * net.spacing, 4 * lift / table.density * longest**2)
        contact = piece.radius, piece.padding, piece.item.friction
        rows.append((net.kind, net.spacing, *contact, table.density, girth, piece.displaces(liquid_cell)))
    return records(Stuff, rows)
