"""Keeps a `Boundary` true to the scene's objects. After the first cut only the tiles around movers are cut again."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.morphing import Morphing
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.solid_packer import REACH, SolidPacker, Space
from tarnlight.geometry.solids import CROWD, Move, Pose, Solid, Solids, to_frame
from tarnlight.physics.liquid.grid import TILE, Grid, Layout
from tarnlight.physics.liquid.solids import cutting, room
from tarnlight.physics.liquid.solids.boundary import make_boundary
from tarnlight.physics.liquid.tiles import SIDES, Tiles, over_tiles
from tarnlight.physics.liquid.water import load_into

kernel_module(__name__)

SMALL = 1.5  # cells; a free body that is narrower than this both ways is left to probes
CUTS = cutting.cut_sites, cutting.link_sites, cutting.choose_sides, cutting.cut_faces
SURVEYS = room.look_around, room.measure_room


@wp.func
def _reaches(solid: Solid, pose: Pose, corner: wp.vec3i) -> bool:
    half = 0.5 * wp.vec3(SIDES)
    turn = pose.to_frame
    spread = wp.vec3(wp.dot(wp.abs(turn[0]), half), wp.dot(wp.abs(turn[1]), half), wp.dot(wp.abs(turn[2]), half))
    offset = to_frame(pose, wp.vec3(corner) + half) - solid.middle
    if wp.max(wp.abs(offset) - solid.half - spread) > REACH:
        return False
    spread = wp.abs(turn[0]) * solid.half[0] + wp.abs(turn[1]) * solid.half[1] + wp.abs(turn[2]) * solid.half[2]
    return wp.max(wp.abs(offset * turn) - half - spread) <= REACH


@wp.kernel
def find_visitors(grid: Grid, tiles: Tiles, solids: Solids, everywhere: bool) -> None:
    """Lists the movers near each tile, and the tiles that have any."""
    tile = wp.tid()
    corner = wp.cw_mul(coordinates(tiles.size, tile), SIDES)
    count = int(0)
    for k in range(solids.movers):
        move = solids.moves[k]
        if _reaches(solids.items[k], move.now, corner) or _reaches(solids.items[k], move.before, corner):
            count += 1
            if count <= CROWD:
                solids.visitors[tile * (CROWD + 1) + count] = k
    solids.visitors[tile * (CROWD + 1)] = count
    if count > 0 or everywhere:
        entry = wp.vec4i(corner[0], corner[1], corner[2], wp.dot(corner, grid.stride))
        tiles.corners[wp.atomic_add(tiles.ranks, 0, 1)] = entry


class Obstacles:
    """`numbers` gives the object that each solid stands for, and `small` the free bodies that are no solids."""

    def __init__(self, machine: Machine, layout: Layout) -> None:
        self._machine, self._layout = machine, layout
        self._packer = SolidPacker(machine, Space(layout.origin, layout.cell, layout.bounds, layout.tiles, TILE))
        self.boundary = make_boundary(machine, layout.cells)
        self.tiles = tiles = Tiles()
        tiles.size, tiles.workers = wp.vec3i(*layout.tiles), count_workers(machine, 8 * layout.cells)
        tiles.ranks, tiles.corners = machine.zeros(1, int), machine.zeros(math.prod(layout.tiles), wp.vec4i)
        self.objects: Sequence[Placed] = []
        self.moving: dict[int, bool] = {}
        """The objects that have been seen to move, and whether each is free."""
        self.numbers = self.small = np.zeros(0, np.intp)
        self.movers = 0
        self._editions: dict[int, object] = {}
        self._rotations, self._offsets = np.zeros((0, 3, 3)), np.zeros((0, 3))

    def kernels(self) -> list[wp.Kernel]:
        return self.recut.kernels()

    def moved_among(self, objects: Sequence[Placed]) -> list[int] | None:
        """The numbers of those that stand elsewhere now; None unless they are the same shapes as before."""
        if len(objects) != len(self.objects) or any(objects[n].edition != it for n, it in self._editions.items()):
            return None
        moved = []
        for n, (now, was) in enumerate(zip(objects, self.objects, strict=True)):
            if now is was and n not in self.moving:
                continue
            if (now.kind, now.triangles) != (was.kind, was.triangles) or (now.stretch != was.stretch).any():
                return None
            if (now.offset != self._offsets[n]).any() or (now.rotation != self._rotations[n]).any():
                if now.voxels and n not in self.moving:  # as a mover, all of it would be sampled
                    return None
                moved.append(n)
        return moved

    def now(self) -> list[Placed]:
        """The objects as they stand."""
        return [
            item.posed(self._rotations[n].copy(), self._offsets[n].copy()) if n in self.moving else item
            for n, item in enumerate(self.objects)
        ]

    def arrange(self, objects: Sequence[Placed], moving: Mapping[int, bool]) -> None:
        """Packs everything anew, which outdates every program that holds the boundary. `cut_everywhere` must follow."""
        self.objects, self.moving = objects, dict(sorted(moving.items()))
        self._rotations = np.array([item.rotation for item in objects]).reshape(-1, 3, 3)
        self._offsets = np.array([item.offset for item in objects]).reshape(-1, 3)
        self._editions = {n: item.edition for n, item in enumerate(objects) if item.voxels}
        small = {n for n, free in moving.items() if free and self.is_small(objects[n])}
        movers = [n for n in self.moving if n not in small]
        fixed = [n for n, item in enumerate(objects) if n not in moving and self._packer.intrudes(item)]
        self.numbers, self.small = np.array(movers + fixed, np.intp), np.array(sorted(small), np.intp)
        self.movers = len(movers)
        solids = self._packer.pack([objects[n] for n in movers + fixed], self.movers)
        self._moves = Mailbox(self._machine, Move, max(self.movers, 1))
        solids.moves = self._moves.array
        floats = self._moves.rows.view(np.float32).reshape(-1, 2, 4, 3)
        self._before, self._now, self._mover_numbers = floats[:, 0], floats[:, 1], self.numbers[: self.movers]
        self._turns, self._origins = self._now[:, :3].mT, self._now[:, 3]
        self.boundary.solids = solids
        for _ in range(2):
            self.move(self.numbers[:0], self._rotations[:0], self._offsets[:0])
        self.recut, self._whole = (Program(self._machine, "solids") for _ in range(2))
        for program, everywhere in (self.recut, False), (self._whole, True):
            self.locate(program, everywhere)
            self.cut(program, everywhere)
            self.survey(program)

    def cut_everywhere(self) -> None:
        self._whole.run()
        wp.synchronize_device(self._machine.device)

    def teleport(self, objects: Sequence[Placed], moved: list[int]) -> None:
        """Puts movers elsewhere, and touches no water."""
        self.objects = objects
        poses = [objects[n].rotation for n in moved], [objects[n].offset for n in moved]
        self.move(np.array(moved, np.intp), np.reshape(poses[0], (-1, 3, 3)), np.reshape(poses[1], (-1, 3)))
        self.recut.run()
        wp.synchronize_device(self._machine.device)

    def move(self, numbers: NDArray[np.intp], rotations: NDArray[np.float64], offsets: NDArray[np.float64]) -> None:
        """Gives the poses at the end of the next move."""
        self._rotations[numbers], self._offsets[numbers] = rotations, offsets
        if self.movers:
            self._before[:] = self._now
            self._turns[:] = self._rotations.take(self._mover_numbers, axis=0)
            self._origins[:] = self._layout.to_cells(self._offsets.take(self._mover_numbers, axis=0))

    def locate(self, program: Program, everywhere: bool = False) -> None:
        """Brings the solids to their new poses. The grid knows nothing of that until `cut`."""
        post(program, sent=[self._moves], cleared=[self.tiles.ranks])
        for k, number in enumerate(self._mover_numbers.tolist()):
            if isinstance(shape := self.objects[number].triangles, Morphing):
                shape.add_sampling(program, self.boundary.solids, k, self._layout.cell)
        arguments = self._layout.grid, self.tiles, self.boundary.solids, everywhere
        program.launch(find_visitors, len(self.tiles.corners), *arguments)

    def cut(self, program: Program, everywhere: bool = False) -> None:
        """Writes nothing that particles in flight read."""
        over_tiles(program, cutting.measure_clearance, self._layout.grid, self.tiles, self.boundary, everywhere)
        for kernel in CUTS:
            over_tiles(program, kernel, self._layout.grid, self.tiles, self.boundary)

    def survey(self, program: Program) -> None:
        """Completes a cut, and writes nothing that a sort reads."""
        for kernel in SURVEYS:
            over_tiles(program, kernel, self._layout.grid, self.tiles, self.boundary)

    def is_small(self, item: Placed) -> bool:
        """By the middle one of its three sizes."""
        return bool(sorted(2 * item.stretch * item.extent)[1] < SMALL * self._layout.cell)

    def last_moves(self) -> NDArray[np.float32]:
        """Whitewater has yet to be swept against them."""
        return self._moves.rows.view(np.float32).copy()

    def load_moves(self, moves: NDArray[np.float32]) -> None:
        load_into(self._moves.rows.view(np.float32), moves, "moves")
        self.recut.run()
        self._machine.wait()
