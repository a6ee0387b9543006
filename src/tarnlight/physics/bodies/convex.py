"""Meshes as unions of convex parts, which is how MuJoCo's free bodies collide."""

import hashlib
import io
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from tarnlight.compute.machine import Progress
from tarnlight.formats.cache import cache_path, store
from tarnlight.formats.meshes import Triangles
from tarnlight.formats.surfaces import distinct_rows
from tarnlight.geometry.vessels import Vessel
from tarnlight.physics.movers import Floats

CONCAVITY = 0.05  # CoACD's threshold, on a mesh scaled to two units across
NEARLY_CONVEX = 0.98  # of its hull's volume
SHEET = 0.005  # half the thickness that a flat body is given, as a share of its reach

_known: WeakKeyDictionary[Triangles, tuple[Floats, ...]] = WeakKeyDictionary()


def convex_parts(triangles: Triangles, progress: Progress) -> tuple[Floats, ...]:
    """Clouds of points, none of them flat."""
    if isinstance(triangles, Vessel):
        return triangles.parts
    if triangles not in _known:
        _known[triangles] = tuple(map(_thickened, _parts(triangles, progress)))
    return _known[triangles]


def _parts(triangles: Triangles, progress: Progress) -> list[Floats]:
    from scipy.spatial import ConvexHull

    first, welded = distinct_rows(triangles.points.view(np.int32))
    points, faces = triangles.points[first].astype(float), welded[triangles.faces].astype(np.int32)
    solid = _thickened(points)
    hull = ConvexHull(solid)
    volume = abs(np.linalg.det(points[faces] - points.mean(axis=0)).sum()) / 6
    if solid is not points or volume > NEARLY_CONVEX * hull.volume:
        return [solid[hull.vertices]]
    digest = hashlib.sha256(points.tobytes() + faces.tobytes()).hexdigest()
    path = cache_path(f"convex/{digest}-{CONCAVITY}.npy")
    try:
        labelled = np.load(path)
    except (OSError, ValueError, EOFError):
        labelled, file = _decomposed(points, faces, progress), io.BytesIO()
        np.save(file, labelled)
        with suppress(OSError):  # a home folder that cannot be written costs only time
            store(path, file.getvalue())
    return [labelled[labelled[:, 3] == n, :3] for n in np.unique(labelled[:, 3])]


def _decomposed(points: Floats, faces: np.typing.NDArray[np.int32], progress: Progress) -> Floats:
    """[n, 4]: a point, and the number of its part."""
    import coacd

    progress("Cutting a model into convex parts", 0, 1)
    coacd.set_log_level("off")
    parts = coacd.run_coacd(coacd.Mesh(points, faces), CONCAVITY, mcts_nodes=10, mcts_iterations=50, mcts_max_depth=2)
    progress("Cutting a model into convex parts", 1, 1)
    return np.concatenate([np.insert(part, 3, n, axis=1) for n, (part, _) in enumerate(parts)])


def _thickened(points: Floats) -> Floats:
    """The same array, unless the points lie in a plane."""
    around = points - points.mean(axis=0)
    normal, reach = np.linalg.eigh(around.T @ around).eigenvectors[:, 0], np.abs(around).max()
    if np.ptp(around @ normal) > 1e-4 * reach:
        return points
    return np.concatenate([points + SHEET * reach * normal, points - SHEET * reach * normal])
