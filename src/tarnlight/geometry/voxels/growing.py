"""The tree that a scene's table of voxels describes."""

from pathlib import Path

import numpy as np

from tarnlight.compute.machine import Machine
from tarnlight.formats.models import read_model
from tarnlight.formats.vox import Dots, read_array, read_vox
from tarnlight.geometry.placement import is_open
from tarnlight.geometry.voxels.brushes import SMALL, Brushes
from tarnlight.geometry.voxels.casting import cast_mesh
from tarnlight.geometry.voxels.journal import Journal
from tarnlight.geometry.voxels.landscape import grow_landscape
from tarnlight.geometry.voxels.tree import Counts, Tree, checked_shape
from tarnlight.scene import types


def source_of(table: types.Voxels) -> str:
    """Equal for tables that grow the same tree."""
    is_read = Path(table.path).suffix.lower() in (".vox", ".npy")
    return repr(
        (
            table.path,
            _has_water(table),
            is_read or (table.size and _counts(table), table.landscape, table.voxel, table.fit),
        )
    )


def grow(machine: Machine, table: types.Voxels) -> Tree:
    path, has_water = Path(table.path), _has_water(table)
    if table.size:
        shape = _counts(table)
        tree = grow_landscape(machine, shape, table.voxel, table.landscape) if table.landscape else Tree(machine, shape)
    elif path.suffix.lower() == ".vox":
        tree = _from_dots(machine, read_vox(path))
    elif path.suffix.lower() == ".npy":
        values = read_array(path)
        tree = Tree(machine, checked_shape(values.shape))
        Brushes(tree).array((0, 0, 0), values)
    else:
        triangles = read_model(path)
        metre = np.ptp(triangles.points, axis=0).max() / table.fit if table.fit else 1.0
        tree = cast_mesh(machine, triangles, table.voxel * metre, is_open(triangles))
    tree.journal = Journal()
    tree.journal.has_water = has_water
    if has_water and not table.size:  # a file's water may be anywhere, and need not be at rest
        tree.journal.add(((0, 0, 0), tree.shape, True))
    tree.trim()
    return tree


def _counts(table: types.Voxels) -> Counts:
    assert table.size
    return checked_shape(np.divide(table.size, table.voxel).round())


def _has_water(table: types.Voxels) -> bool:
    return bool(table.water or table.landscape)


def _from_dots(machine: Machine, dots: Dots) -> Tree:
    """Tile by tile, so that the space between far-flung models costs nothing."""
    tree = Tree(machine, checked_shape(dots.shape), dots.palette)
    tiles = np.ravel_multi_index(tuple(dots.places.T // SMALL), [-(-side // SMALL) for side in tree.shape])
    order, brushes = np.argsort(tiles, kind="stable"), Brushes(tree)
    for members in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
        places = dots.places[members]
        corner = places.min(axis=0)
        values = np.zeros(places.max(axis=0) - corner + 1, np.uint8)
        values[tuple((places - corner).T)] = dots.materials[members]
        brushes.array(corner, values)
    return tree
