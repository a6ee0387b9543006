"""Fills a surface with tetrahedra: those of a lattice that lie inside, with their outer nodes drawn onto it
(after Molino et al. 2003). Inside is decided by the winding number, which spans holes and joins parts that cross."""

import itertools

import numpy as np
import warp as wp
from scipy.sparse import coo_array
from scipy.spatial import KDTree

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import join
from tarnlight.compute.program import spread_now
from tarnlight.formats.meshes import Floats, Mesh
from tarnlight.geometry.mesh_distance import winding_number
from tarnlight.geometry.placement import is_open
from tarnlight.physics.soft.making.net import Indices, Net, outer_faces, require_few, sizes_of, trimmed
from tarnlight.scene.errors import InputError

kernel_module(__name__, fast_math=False)

CELLS, FEWEST_ACROSS, MOST_CELLS = 1000, 4, 20_000  # by default
DEEP, BURIED = 0.45, 0.03  # cells
WHOLE = 0.4  # of its volume
STRAY = 0.7  # cells; a part of the surface that is further from every tetrahedron gets some of its own
FLATTEST, WARPED = 0.2, 3.5  # a tetrahedron keeps this share of its volume, and is squeezed by less than this
ROUNDS = 8
# The six tetrahedra around a cube's diagonal.
CUBE = np.array([np.cumsum([(0, 0, 0), *order], axis=0) for order in itertools.permutations(np.eye(3, dtype=int))])


@wp.kernel
def look_at_surface(first: int, mesh: wp.uint64, points: wp.array[wp.vec3], seen: wp.array[wp.vec4]) -> None:
    """The nearest point of the surface, and then 1 from inside."""
    point = points[first + wp.tid()]
    found = wp.mesh_query_point_no_sign(mesh, point, 1.0e9)
    nearest = wp.mesh_eval_position(mesh, found.face, found.u, found.v)
    seen[first + wp.tid()] = join(nearest, wp.where(wp.abs(winding_number(mesh, point)) > 0.5, 1.0, 0.0))


class Mould:
    """Lengths are in any one unit."""

    def __init__(self, machine: Machine, points: Floats, faces: Indices) -> None:
        self._machine = machine
        corners, indices = machine.array(points, wp.vec3), machine.array(faces.ravel(), int)
        self._mesh = wp.Mesh(corners, indices, support_winding_number=True)

    def look(self, points: Floats) -> tuple[Floats, Floats]:
        """The nearest points of the surface, and the distances to them, negative inside."""
        seen = self._machine.zeros(len(points), wp.vec4)
        spread_now(
            self._machine, look_at_surface, len(points), self._mesh.id, self._machine.array(points, wp.vec3), seen
        )
        nearest, is_inside = np.hsplit(seen.numpy().astype(float), [3])
        return nearest, np.linalg.norm(nearest - points, axis=1) * (1 - 2 * is_inside[:, 0])


def fill(machine: Machine, surface: Mesh, cell: float | None) -> Net:
    lower, sides = surface.bounds[0], np.ptp(surface.bounds, axis=0)
    volume = 0.0
    if sides.min() > 1e-6 * sides.max() and not is_open(surface):
        scaled = Mould(machine, (surface.points - lower) / sides.max(), surface.faces)
        spots = np.random.default_rng(0).random((8192, 3)) * sides / sides.max()
        volume = float(sides.prod() * (scaled.look(spots)[1] < 0).mean())
    if not volume:
        raise InputError("its shape is open or flat, so it has no inside; close the mesh, or make it cloth")
    usual = min(np.cbrt(volume / CELLS), sides.min() / FEWEST_ACROSS)
    cell = cell or float(max(usual, np.cbrt(volume / MOST_CELLS)))
    require_few(float((sides / cell + 1).prod()))
    counts = 2 * np.maximum(np.round(sides / cell / 2), 1).astype(int)
    steps = sides / counts
    unit = float(np.cbrt(steps.prod()))
    mould = Mould(machine, (surface.points - lower) / unit, surface.faces)
    points, tetrahedra = _lattice(counts)
    points *= steps / unit
    inside = trimmed(points, tetrahedra[_chosen(mould, points, tetrahedra)])
    return trimmed(lower + unit * _fitted(mould, inside), inside.elements)


def _lattice(counts: Indices) -> tuple[Floats, Indices]:
    """Each cube is the mirror image of its neighbours, so that no direction is favoured."""
    cubes = np.indices(counts.tolist()).reshape(3, -1).T[:, None, None].astype(np.int32)
    corners = cubes + (CUBE.astype(np.int32) ^ (cubes & 1))
    tetrahedra = np.array(np.ravel_multi_index(corners.reshape(-1, 4, 3).T, counts + 1), np.int32).T
    points = np.indices((counts + 1).tolist()).reshape(3, -1).T.astype(float)
    is_inverted = sizes_of(points, tetrahedra) < 0
    tetrahedra[is_inverted] = tetrahedra[is_inverted][:, (1, 0, 2, 3)]
    return points, tetrahedra


def _chosen(mould: Mould, points: Floats, tetrahedra: Indices) -> Indices:
    """Those with a node that stays inside, and those that the surface would leave whole, as along a sharp edge. A part
    that is too thin for either gets those that it runs through."""
    nearest, distances = mould.look(points)
    near = np.flatnonzero(distances[tetrahedra].min(axis=1) < 1)
    tetrahedra, drawn = tetrahedra[near], np.where(distances[:, None] < -DEEP, points, nearest)
    is_whole = (sizes_of(drawn, tetrahedra) > WHOLE / 6) & (mould.look(drawn[tetrahedra].mean(axis=1))[1] < -BURIED)
    is_chosen, middles = (distances[tetrahedra].min(axis=1) < -DEEP) | is_whole, points[tetrahedra].mean(axis=1)
    nearest, distances = mould.look(middles)
    is_crossed = np.abs(distances) < DEEP
    is_chosen[is_crossed] |= KDTree(drawn[tetrahedra[is_chosen]].mean(axis=1)).query(nearest[is_crossed])[0] > STRAY
    return near[is_chosen].astype(np.int32)


def _fitted(mould: Mould, lattice: Net) -> Floats:
    """The inner nodes follow the outer. A node stops short where it would flatten a tetrahedron."""
    start, tetrahedra = lattice.points, lattice.elements
    outer = np.unique(outer_faces(tetrahedra))
    pairs = tetrahedra[:, list(itertools.permutations(range(4), 2))].reshape(-1, 2)
    near = coo_array((np.ones(len(pairs)), pairs.T)).tocsr()
    counts, points = near.sum(axis=1)[:, None], start
    to_lattice = np.linalg.inv(start[tetrahedra[:, 1:]] - start[tetrahedra[:, :1]])
    if np.abs(mould.look(start[outer])[1]).max() < 1e-4:
        return start
    for _ in range(ROUNDS):
        wanted = start + near @ (points - start) / counts
        wanted[outer] = mould.look((wanted[outer] + points[outer]) / 2)[0]
        shares = np.ones((len(start), 1))
        while True:
            tried = points + shares * (wanted - points)
            strains = to_lattice @ (tried[tetrahedra[:, 1:]] - tried[tetrahedra[:, :1]])
            cofactors = np.cross(strains[:, (1, 2, 0)], strains[:, (2, 0, 1)])
            volumes = np.vecdot(strains[:, 0], cofactors[:, 0])
            is_bad = (volumes < FLATTEST) | (np.linalg.norm(cofactors, axis=(1, 2)) > WARPED * volumes)
            if not is_bad.any():
                break
            nodes = np.unique(tetrahedra[is_bad])
            shares[nodes] = np.where(shares[nodes] > 0.1, 0.6 * shares[nodes], 0)
        points = tried
    return points
