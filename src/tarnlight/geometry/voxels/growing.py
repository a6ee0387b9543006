"""The tree that a scene's table of voxels describes."""

from pathlib import Path

import numpy as np

from tarnlight.compute.machine import Machine
from tarnlight.formats.models import read_model
from tarnlight.formats.vox import Dots, read_array, read_vox
from tarnlight.geometry.placement import is_open
from tarnlight.geometry.voxels.brushes import SMALL, Brushes
from tarnlight.geometry.voxels.casting import cast_mesh
from tarnlight.geometry.voxels.landscape import grow_landscape
from tarnlight.geometry.voxels.tree import Tree, checked_shape
from tarnlight.scene import types


def source_of(table: types.Voxels) -> str:
    """Equal for tables that grow the same tree."""
    is_read = Path(table.path).suffix.lower() in (".vox", ".npy")
    return table.path if is_read else repr((table.path, table.size, table.landscape, table.voxel, table.fit))


def grow(machine: Machine, table: types.Voxels) -> Tree:
    path = Path(table.path)
    if table.size:
        shape = checked_shape(np.divide(table.size, table.voxel).round())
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
    tree.trim()
    return tree


def _from_dots(machine: Machine, dots: Dots) -> Tree:
    """Tile by tile, so that the space between far-flung models costs nothing."""
    tree = Tree(machine, checked_shape(dots.shape), dots.palette)
    tiles = np.ravel_multi_index(tuple(dots.places.T // SMALL), [-(-side // SMALL) for side in tree.shape])
    order, brushes = np.argsort(tiles, kind="stable"), Brushes(tree)
    for members in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1) if len(order) else ():
        places = dots.places[members]
        corner = places.min(axis=0)
        values = np.zeros(places.max(axis=0) - corner + 1, np.uint8)
        values[tuple((places - corner).T)] = dots.materials[members]
        brushes.array(corner, values)
    return tree
