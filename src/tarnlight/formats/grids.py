"""A medium's density as a grid in the world's axes: from an array, or a .npy, NanoVDB or NIfTI file."""

import weakref
from collections import deque
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.nanovdb import read_nanovdb
from tarnlight.formats.nifti import read_nifti
from tarnlight.formats.reading import decoding
from tarnlight.scene import types
from tarnlight.scene.checks import GRID_SUFFIXES, suffix_of
from tarnlight.scene.errors import InputError, naming
from tarnlight.scene.samples import Samples, check_sign, is_array

KEPT = 4  # files that stay decoded when nothing else holds their values


@dataclass(frozen=True, eq=False)
class Grid:
    values: NDArray[np.float32]  # [x, y, z], at the centres of cells that fill the box; contiguous and read-only
    bounds: NDArray[np.float64]  # [2, 3], in metres


class Decoded(NamedTuple):
    values: weakref.ref[NDArray[np.float32]]
    lowest: float
    bounds: NDArray[np.float64] | None


_decoded: dict[tuple[object, ...], Decoded] = {}
_latest: deque[NDArray[np.float32]] = deque(maxlen=KEPT)


def read_grid(medium: types.Medium) -> Grid | None:
    """Of a checked scene's medium; None where its density is a number. An unchanged source gives the same `values`."""
    density, bounds = medium.density, None
    if isinstance(density, str):
        values, lowest, bounds = _read_file(Path(density))
        with naming(density):
            check_sign(lowest, bool(medium.transfer))
    elif is_array(density):
        values = (density if isinstance(density, Samples) else Samples(density)).values
    else:
        return None
    if medium.bounds:
        return Grid(values, np.array(medium.bounds, float))
    assert bounds is not None
    return Grid(values, bounds - bounds.mean(axis=0) + medium.position if medium.position else bounds.copy())


def _read_file(path: Path) -> tuple[NDArray[np.float32], float, NDArray[np.float64] | None]:
    with decoding(path, GRID_SUFFIXES):
        status = path.stat()
        stamp = path, status.st_ino, status.st_mtime_ns, status.st_size
        if (known := _decoded.get(stamp)) and (values := known.values()) is not None:
            return values, known.lowest, known.bounds
        samples, bounds = _decode(path)
    _decoded[stamp] = Decoded(weakref.ref(samples.values, lambda _: _decoded.pop(stamp, None)), samples.lowest, bounds)
    _latest.append(samples.values)
    return samples.values, samples.lowest, bounds


def _decode(path: Path) -> tuple[Samples, NDArray[np.float64] | None]:
    if suffix_of(path) == ".npy":
        return Samples(np.lib.format.open_memmap(path, "r")), None  # mapped, so that its size is checked first
    values, axes, centre = (read_nanovdb if suffix_of(path) == ".nvdb" else read_nifti)(path)
    spacing = np.linalg.norm(axes, axis=0)
    bounds = np.abs(centre).max(), *(spacing * values.shape)
    if not (np.max(bounds) <= 1e6 and min(bounds[1:]) >= 1e-6):
        raise InputError("has a size or a place that is not within 1e-6 to 1e6 m; correct its transform")
    values, size = _upright(values, axes / spacing, spacing)
    return Samples(values, copy=False), centre + np.array([-size, size]) / 2


def _upright(
    values: NDArray[Any], directions: NDArray[np.float64], spacing: NDArray[np.float64]
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """Turns each of the file's axes, a column of `directions`, onto the nearest of the world's. Gives the size too."""
    order = list(max(permutations(range(3)), key=lambda order: np.abs(directions[range(3), order]).sum()))
    backwards = np.flatnonzero(directions[range(3), order] < 0)
    return np.flip(values.transpose(order), tuple(backwards)), (spacing * values.shape)[order]
