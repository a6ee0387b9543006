"""Soft objects as the renderer and the liquid take them."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.models.pliant import Pliant
from tarnlight.geometry.morphing import Morphing
from tarnlight.geometry.placement import MESH, Placed
from tarnlight.physics.movers import Floats
from tarnlight.physics.soft import frames
from tarnlight.physics.soft.making.pieces import Piece
from tarnlight.physics.soft.nodes import ROPE
from tarnlight.physics.soft.solver import Solver
from tarnlight.physics.soft.survey import Wholes

ROOM = 1.25  # times its radius at rest: how far from its centre a body displaces water
UPRIGHT, ZEROS, ONES = np.eye(3), np.zeros(3), np.ones(3)


class Showing:
    """`models` are those of an earlier one that may be kept, by piece. Others are made when they are first drawn."""

    def __init__(
        self, machine: Machine, solver: Solver, pieces: Sequence[Piece], bulky: Sequence[int], models: dict[int, Pliant]
    ) -> None:
        self._machine, self._solver, self._pieces, self.models = machine, solver, pieces, models
        self._centres, self._bulks = Mailbox(machine, wp.vec3, len(pieces)), dict[int, Placed]()
        self._shaping, self._posing = Program(machine, "soft"), Program(machine, "soft")
        self._centres.send(self._shaping)
        for k in bulky:
            net = pieces[k].net
            points = (net.points - np.average(net.points, 0, net.shares)).astype(np.float32)
            shape, half = Morphing(machine, Triangles(points, points, net.faces)), np.linalg.norm(points, axis=1).max()
            self._bulks[k] = Placed(MESH, UPRIGHT, ROOM * float(half) * ONES, ZEROS, shape, ZEROS, ONES, ZEROS)
            state = int(solver.starts[k]), solver.nodes, self._centres.array
            self._shaping.spread(frames.copy_corners, len(points), *state, shape.corners)
        self._shown: dict[int, Placed] = {}
        self._is_posed = False

    def follow(self, origins: Floats, wholes: Wholes) -> None:
        """Whenever the nodes have moved."""
        self._middles, self._boxes = origins + wholes.centres, wholes.boxes - wholes.centres[:, None]
        self._centres.rows[:], self._shown, self._is_posed = wholes.centres, {}, False
        if self._bulks:
            self._shaping.run()

    def in_liquid(self) -> dict[int, Placed]:
        """By object."""
        return {self._pieces[k].number: bulk.posed(UPRIGHT, self._middles[k]) for k, bulk in self._bulks.items()}

    def in_view(self) -> dict[int, Placed]:
        """By object. They stay the same until the nodes move, and are true once `pose` has run."""
        for k, piece in enumerate(() if self._shown else self._pieces):
            model = self.models[k] = self.models.get(k) or piece.form.model(self._machine)
            middle, extent = self._boxes[k].mean(axis=0), np.ptp(self._boxes[k], axis=0) / 2 + piece.form.overhang
            self._shown[piece.number] = Placed(
                MESH, UPRIGHT, ONES, self._middles[k], model, middle, extent, ZEROS, None, model
            )
        return self._shown

    def pose(self) -> None:
        if self._is_posed:
            return
        self.in_view()
        if not self._posing.kernels():
            self._write_posing(self._posing)
        self._posing.run()
        self._is_posed = True
        for model in self.models.values():
            model.writes += 1

    def _write_posing(self, program: Program) -> None:
        solver, centres = self._solver, self._centres.array
        self._centres.send(program)
        for k, model in self.models.items():
            start, palette = int(solver.starts[k]), model.palette
            if self._pieces[k].net.kind == ROPE:
                program.launch(frames.pose_rope, 1, start, solver.nodes, centres, palette)
            else:
                program.spread(
                    frames.pose_joints, len(palette), start, solver.nodes, solver.elasticity, centres, palette
                )
