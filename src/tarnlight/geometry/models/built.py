"""Puts a model on the device, and moves it there."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program, spread_now
from tarnlight.compute.tables import records
from tarnlight.formats.assets import Asset
from tarnlight.formats.meshes import Mesh, joined
from tarnlight.geometry.models import flesh, rows
from tarnlight.geometry.models.detail import Level, chain_of, clusters_of
from tarnlight.geometry.models.hierarchy import COPIES, FIRST_LEAF, HUGE, TRIANGLES, Trees, fold_nodes
from tarnlight.geometry.models.pliant import Pliant
from tarnlight.geometry.models.rows import LEVELS, Affine, Model
from tarnlight.scene.errors import InputError

MOST_COPIES, MOST_TRIANGLES = 1 << 26, 1 << 28  # the second counts each mesh once
TRIANGLE_BYTES, COPY_BYTES = 200, 250  # while they are built
Chain = list[Level]


class Built:
    """`simplifies(triangles, copies)` says whether a mesh is to have levels of detail. `owners` go by mesh."""

    def __init__(
        self, machine: Machine, asset: Asset, simplifies: Callable[[int, int], bool], owners: Sequence[int] = ()
    ) -> None:
        self._machine, self._asset, self._owners, self.model = machine, asset, owners, Model()
        copies, triangles = len(asset.spots) * len(asset.pieces.meshes), sum(len(it.faces) for it in asset.meshes)
        if copies > MOST_COPIES or triangles > MOST_TRIANGLES:
            raise InputError(f"has over {MOST_COPIES:,} copies of meshes, or {MOST_TRIANGLES:,} triangles; use fewer")
        machine.require_memory(TRIANGLE_BYTES * triangles + COPY_BYTES * copies, "shape", "it", "simplify it")
        machine.compile([fold_nodes, rows.pack_vertices])
        self._starts = np.cumsum([0, *(len(mesh.points) for mesh in asset.meshes)], dtype=np.int32)
        self._points = self._load_vertices(joined(asset.first_meshes))
        uses = len(asset.spots) * np.bincount(asset.pieces.meshes, minlength=len(asset.meshes))
        # A skin that mirrors its mesh has turned the faces of the first stance.
        clusters = [
            self._chains(first, not mesh.flesh and simplifies(len(mesh.faces), n))
            for mesh, first, n in zip(asset.meshes, asset.first_meshes, uses, strict=True)
        ]
        self.has_levels = any(len(chain) > 1 for chains in clusters for chain in chains)
        self._plant(clusters)
        self._times: tuple[float, float] | None = None  # of the last two stances
        self._motion = self._write_motion() if asset.is_animated else None

    def show(self, time: float) -> bool:
        """Once in each frame. Gives whether it has moved since the last."""
        if not self._motion:
            return False
        time = self._asset.moment(time)
        before = time if self._times is None else self._times[1]
        if self._times != (time, time):
            stance = self._asset.stance(time)
            self._stands.matrices.assign(self._asset.matrices(stance)[self._pieces].astype(np.float32))
            for array, values in (self._palette, stance.palette), (self._amounts, stance.amounts):
                if len(values):
                    array.assign(values.astype(np.float32))
            for _ in range(1 if self._times else 2):
                self._motion.run()
        self._times = before, time
        return before != time

    def _chains(self, mesh: Mesh, simplifies: bool) -> list[Chain]:
        if not simplifies:
            return [[Level(mesh.faces, 0.0)]]
        clusters, chains = clusters_of(mesh), []
        for done, faces in enumerate(clusters, 1):
            chains.append(chain_of(self._machine, mesh, faces))
            if len(clusters) > 1:
                self._machine.progress("Simplifying", done, len(clusters))
        return chains

    def _load_vertices(self, whole: Mesh) -> wp.array:
        machine, model, carried = self._machine, self.model, rows.Carried()
        for name, kind in ("normals", wp.vec3), ("parts", int), ("tangents", wp.vec4), ("colors", wp.vec4):
            if getattr(whole, name) is not None:
                setattr(carried, name, machine.array(getattr(whole, name), kind))
        model.vertices = machine.zeros(len(whole.points), wp.vec4i)
        spread_now(machine, rows.pack_vertices, len(whole.points), carried, model.vertices)
        if whole.uvs is not None:
            model.uvs, model.uv_sets = machine.array(whole.uvs.reshape(-1, 2), wp.vec2), whole.uvs.shape[1]
        return machine.array(whole.points, wp.vec3)

    def _plant(self, clusters: list[list[Chain]]) -> None:
        """The nodes are those of the meshes that keep their shape, those of the rest, and those over the copies."""
        machine, asset, model = self._machine, self._asset, self.model
        chains = [(number, chain) for number, own in enumerate(clusters) for chain in own]
        groups: list[tuple[Trees, wp.array]] = []
        table, outlines, firsts = (
            np.full((len(chains), 3, LEVELS), HUGE, np.float32),
            list[Any]([()] * len(chains)),
            (0, 0),
        )
        for moves in False, True:
            members = [n for n, (number, _) in enumerate(chains) if bool(asset.meshes[number].flesh) == moves]
            faces: list[Any] = []
            for n in members:
                number, chain = chains[n]
                box, girth, radius = _outline(asset.first_meshes[number], chain[0].faces)
                owner = self._owners[number] if self._owners else -1
                outlines[n] = *box, HUGE if moves else girth, len(faces) if moves else -1, owner
                table[n, 0], table[n, 1, : len(chain)] = (*box.mean(axis=0), radius), [level.error for level in chain]
                table[n, 2].view(np.int32)[: len(chain)] = firsts[0] + len(faces) + np.arange(len(chain))
                faces += [level.faces + self._starts[number] if number else level.faces for level in chain]
            if faces:
                groups.append(self._over_triangles(faces, firsts))
                firsts = groups[-1][0].nodes.stop, firsts[1] + len(groups[-1][1])
        self._moving = groups[-1] if any(mesh.flesh for mesh in asset.meshes) else None
        self._stand(np.array([len(own) for own in clusters]), outlines)
        count = len(asset.spots) * len(self._pieces)
        lowers, uppers = machine.zeros(count, wp.vec3), machine.zeros(count, wp.vec3)
        model.chains, model.corners = (
            machine.array(table.reshape(-1, 4), wp.vec4),
            machine.zeros(3 * firsts[1], wp.vec4),
        )
        below, program = machine.zeros(4 * firsts[0], wp.vec4), Program(machine)
        for trees, own in groups:
            trees.add_fitting(program, below)
            program.spread(rows.lay_triangles, len(own), self._points, own, trees.layout, model)
        self._add_boxing(program, lowers, uppers)
        program.run()
        self._top = Trees(machine, lowers, uppers, [0, count], COPIES, (firsts[0], 0))
        self.top_nodes = self._top.nodes
        model.nodes, model.copies = machine.zeros(4 * self.top_nodes.stop, wp.vec4), machine.zeros(4 * count, wp.vec4)
        wp.copy(model.nodes, below)
        model.root = firsts[0] if count > 1 else FIRST_LEAF - COPIES
        if count == 1 and not (self.has_levels or asset.is_animated) and (asset.pieces.matrices == asset.spots).all():
            model.root = 0 if (asset.spots == np.eye(3, 4)).all() else model.root
        self._add_top(program := Program(machine))
        program.run()
        if not asset.is_animated:
            machine.wait()
            del self._points, self._top, self._stands

    def _over_triangles(self, runs: list[Any], firsts: tuple[int, int]) -> tuple[Trees, wp.array]:
        machine = self._machine
        faces = machine.array(np.concatenate(runs) if len(runs) > 1 else np.ascontiguousarray(runs[0]), wp.vec3i)
        lowers, uppers = machine.zeros(len(faces), wp.vec3), machine.zeros(len(faces), wp.vec3)
        spread_now(machine, rows.box_triangles, len(faces), self._points, faces, lowers, uppers)
        return Trees(machine, lowers, uppers, np.cumsum([0, *map(len, runs)]).tolist(), TRIANGLES, firsts), faces

    def _stand(self, counts: Any, outlines: list[Any]) -> None:
        """Each piece becomes as many as its mesh has clusters."""
        machine, asset, stands = self._machine, self._asset, rows.Stands()
        own = counts[asset.pieces.meshes]
        self._pieces, self._stands = np.repeat(np.arange(len(own)), own), stands
        meshes = np.arange(own.sum()) + (np.cumsum(counts)[asset.pieces.meshes] - np.cumsum(own))[self._pieces]
        stands.spots, stands.meshes = machine.array(asset.spots, Affine), machine.array(meshes, int)
        stands.matrices = machine.array(asset.matrices(asset.first)[self._pieces], Affine)
        stands.outlines, self.model.pieces = (
            machine.array(records(rows.Outline, outlines), rows.Outline),
            len(meshes) if len(asset.spots) > 1 else 1,
        )

    def _add_boxing(self, program: Program, lowers: wp.array, uppers: wp.array) -> None:
        boxes = self._moving[0].layout.boxes if self._moving else None
        program.spread(rows.box_copies, len(lowers), self._stands, boxes, lowers, uppers)

    def _add_top(self, program: Program) -> None:
        self._top.add_fitting(program, self.model.nodes)
        program.spread(rows.lay_copies, len(self._top.layout.order), self._stands, self._top.layout.order, self.model)

    def _write_motion(self) -> Program:
        machine, model, program, stance = (
            self._machine,
            self.model,
            Program(self._machine, "motion"),
            self._asset.stance(0),
        )
        self._palette, self._amounts = (
            machine.zeros(len(stance.palette), Affine),
            machine.zeros(len(stance.amounts), float),
        )
        if isinstance(self._asset, Pliant):
            self._palette = self._asset.palette
        model.frames = machine.zeros(len(model.copies) // 2, Affine)
        model.places = machine.array(self._points.numpy().repeat(2, axis=0), wp.vec3)
        for mesh, start in zip(self._asset.meshes, self._starts.tolist(), strict=False):
            if mesh.flesh:
                body = flesh.make_body(machine, mesh, start)
                program.spread(flesh.deform, len(mesh.points), body, self._palette, self._amounts, self._points, model)
        if self._moving:
            trees, faces = self._moving
            program.spread(
                rows.box_triangles, len(faces), self._points, faces, trees.layout.lowers, trees.layout.uppers
            )
            trees.add_fitting(program, model.nodes)
            program.spread(rows.lay_triangles, len(faces), self._points, faces, trees.layout, model)
        self._add_boxing(program, self._top.layout.lowers, self._top.layout.uppers)
        self._add_top(program)
        return program


def _outline(mesh: Mesh, faces: Any) -> tuple[Any, float, float]:
    """The box of some faces, their radius about the upright through its middle, and that about the middle."""
    points = mesh.points if faces is mesh.faces else mesh.points[faces.ravel()]
    box = mesh.bounds if faces is mesh.faces else np.array([points.min(axis=0), points.max(axis=0)])
    x, y, z = (
        np.square(column - middle, dtype=np.float32) for column, middle in zip(points.T, box.mean(axis=0), strict=True)
    )
    return box, float((x + z).max()) ** 0.5, float((x + y + z).max()) ** 0.5
