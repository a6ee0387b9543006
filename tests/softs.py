"""What the tests of cloth, ropes and soft bodies share."""

import numpy as np
from scipy.spatial import KDTree

import tarnlight as tl

G = 9.81
FLOOR = tl.Object(name="floor", shape=tl.Rectangle(size=(20, 20)))
VACUUM = tl.Soft(air=0)


def world_of(device, *objects, **more):
    return tl.World(tl.Scene(objects=list(objects), **more), device)


def cloth(size=(1, 1), position=(0, 0, 0), name="it", rotation=(0, 0, 0), velocity=(0, 0, 0), friction=0.5, **table):
    placing = {"position": position, "rotation": rotation, "velocity": velocity, "friction": friction}
    return tl.Object(name=name, shape=tl.Rectangle(size=size), cloth=tl.Cloth(**table), **placing)


def jelly(shape=0.3, position=(0, 0, 0), name="it", velocity=(0, 0, 0), spin=(0, 0, 0), friction=0.5, **table):
    shape = tl.Box(size=(shape,) * 3) if isinstance(shape, float) else shape
    placing = {"position": position, "velocity": velocity, "spin": spin, "friction": friction}
    return tl.Object(name=name, shape=shape, elastic=tl.Elastic(**table), **placing)


def rope(*points, name="it", **table):
    return tl.Object(name=name, shape=tl.Rope(points=list(points), **table))


def speeds(handle):
    return np.linalg.norm(handle.soft.velocities, axis=1)


def crossings(*handles):
    """How many edges of some cloths pass through their faces."""
    starts = np.cumsum([0, *(len(it.soft.rest) for it in handles)])
    points = np.vstack([it.soft.points for it in handles])
    faces = np.vstack([it.soft.elements + start for it, start in zip(handles, starts, strict=False)])
    edges = np.unique(np.sort(faces[:, [(0, 1), (1, 2), (2, 0)]].reshape(-1, 2), axis=1), axis=0)
    reach = 1.2 * np.linalg.norm(np.diff(points[edges], axis=1), axis=2).max()
    near = KDTree(points[edges].mean(axis=1)).sparse_distance_matrix(
        KDTree(points[faces].mean(axis=1)), reach, output_type="ndarray"
    )
    edges, faces = edges[near["i"]], faces[near["j"]]
    is_apart = ~(edges[:, :, None] == faces[:, None]).any(axis=(1, 2))
    (p, q), (a, b, c) = points[edges[is_apart].T], points[faces[is_apart].T]

    def side(a, b, c, d):
        return np.sign(np.vecdot(np.cross(b - a, c - a), d - a))

    is_through = np.abs(side(p, q, a, b) + side(p, q, b, c) + side(p, q, c, a)) == 3
    return int((is_through & (side(a, b, c, p) * side(a, b, c, q) < 0)).sum())
