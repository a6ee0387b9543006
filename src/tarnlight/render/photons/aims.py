"""Where photons are sent: from each light towards each group of specular objects.

A photon counts only if the first thing it hits is in its aim's group, so aims may overlap. Each aim is a unit square
cut into patches, and the patches share the photons.
"""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.tables import Tables, records
from tarnlight.geometry.instances import median_order
from tarnlight.optics.light_table import Source
from tarnlight.optics.lights import BEAM, PEAKS, POINT, SUN
from tarnlight.render.scenery import Scenery

ANY_GROUP, NO_GROUP = -1, -2
MOST_GROUPS_LOG = 3  # of objects; the liquid is one more
PHOTONS_A_PATCH, MOST_PATCHES = 48, 1024  # the second is for one aim

Array = NDArray[np.float64]


@wp.struct
class Aim:
    """A distant light aims at a face of the group's bounds; a nearby one along a cone that holds them."""

    light: int
    group: int
    corner: wp.vec3
    across: wp.vec3  # the face's two edges
    along: wp.vec3
    axis: wp.vec3  # into the face, or along the cone
    cap: float  # of the cone
    first: int  # patch
    patches: wp.vec2i


@wp.struct
class Aims:
    all: wp.array[Aim]
    of_patch: wp.array[int]
    prior: wp.array[wp.float64]  # by patch: the share of photons that precedes it, with nothing known of the view
    group_of: wp.array[int]  # by object
    bounds: wp.array[wp.vec3]  # of the scene
    flux: wp.array[float]  # of all aims, roughly: the scale of fixed-point sums


@dataclass
class _Aim:
    light: int
    group: int
    corner: Array
    across: Array
    along: Array
    axis: Array
    cap: float


def make_aims(tables: Tables, scenery: Scenery, photons: int) -> "Aims | None":
    """None if no light can reach a specular surface."""
    group_of, boxes = _groups(scenery)
    found = [aim for n, source in enumerate(scenery.sources) if boxes for aim in _aims_of(n, source, boxes, scenery)]
    found = [(aim, flux, aspect) for aim, flux, aspect in found if flux > 0]
    if not found:
        return None
    flux = np.array([flux for _, flux, _ in found])
    shares = np.sqrt(flux) / np.sqrt(flux).sum()
    wanted = np.clip(shares * photons / PHOTONS_A_PATCH, 1, MOST_PATCHES)
    columns = np.clip(np.sqrt(wanted * [aspect for *_, aspect in found]), 1, wanted).astype(int)
    rows = (wanted / columns).astype(int)
    counts = columns * rows
    table = [
        (*astuple(aim), first, grid)
        for (aim, *_), first, *grid in zip(found, np.cumsum(counts) - counts, columns, rows, strict=True)
    ]
    prior = np.concatenate([[0], np.cumsum(np.repeat(shares / counts, counts))])
    # Spare patches that get no photons let small edits keep the arrays, and so the graphs.
    spare = (1 << int(counts.sum()).bit_length()) - counts.sum()
    aims = Aims()
    aims.all = tables.put("aims", records(Aim, table), Aim)
    aims.of_patch = tables.put("patch aims", np.pad(np.repeat(np.arange(len(found)), counts), (0, spare)), int)
    aims.prior = tables.put("patch prior", np.pad(prior / prior[-1], (0, spare), "edge"), wp.float64)
    aims.group_of = tables.put("groups", group_of, int)
    aims.bounds = tables.put("scene bounds", scenery.bounds, wp.vec3)
    aims.flux = tables.put("flux", flux.sum(keepdims=True), float)
    return aims


def _groups(scenery: Scenery) -> tuple[NDArray[np.intp], list[Array]]:
    """Each object's group, and each group's bounds."""
    numbers = scenery.specular
    groups = [numbers[n : n + 1] for n in range(len(numbers))]
    if len(groups) > 1 << MOST_GROUPS_LOG:
        order = median_order(scenery.boxes[numbers].mean(axis=1), MOST_GROUPS_LOG)
        groups = np.array_split(numbers[order], 1 << MOST_GROUPS_LOG)
    if scenery.scene.liquid:
        groups.append(np.array([len(scenery.placed)]))
    group_of, boxes = np.full(len(scenery.placed) + 1, NO_GROUP), []
    for group, members in enumerate(groups):
        group_of[members] = group
        boxes.append(np.array([scenery.boxes[members, 0].min(axis=0), scenery.boxes[members, 1].max(axis=0)]))
    return group_of, boxes


def _aims_of(light: int, source: Source, boxes: list[Array], scenery: Scenery) -> Iterator[tuple[_Aim, float, float]]:
    """Each aim with its luminous flux, and its width over its height as the light sees it."""
    zero = np.zeros(3)
    if source.kind == BEAM:
        yield (
            _Aim(light, ANY_GROUP, zero, zero, zero, source.direction, 0),
            source.strength * np.pi * source.radius**2,
            0,
        )
        return
    for group, (lower, upper) in enumerate(boxes):
        if source.kind in (SUN, PEAKS):
            flows = -scenery.sky_picture.arrivals if source.kind == PEAKS else source.direction[None] * source.strength
            # A disc or a texel reaches a little round the side of the direction that stands for it.
            spill = np.sqrt(2 * source.cap) if source.kind == SUN else np.pi / len(scenery.sky_picture.glow)
            edges, mean = np.diag(upper - lower), flows.sum(axis=0) / source.strength
            for axis, side in np.ndindex(3, 2):
                inward, across, along = np.eye(3)[axis] * (1 - 2 * side), edges[axis - 1], edges[axis - 2]
                irradiance = np.maximum(flows @ inward + spill * np.linalg.norm(flows, axis=1), 0).sum()
                width, height = (np.linalg.norm(edge - (edge @ mean) * mean) + 1e-9 for edge in (across, along))
                aim = _Aim(light, group, lower + side * edges[axis], across, along, inward, 0)
                yield aim, irradiance * np.linalg.norm(np.cross(across, along)), width / height
        else:
            towards = (lower + upper) / 2 - source.position
            distance, radius = np.linalg.norm(towards), np.linalg.norm(upper - lower) / 2 + source.radius
            cap = 1 - np.sqrt(1 - (radius / distance) ** 2) if distance > radius else 2.0
            axis = towards / distance if cap < 2 else np.array([0.0, -1.0, 0.0])
            if source.kind == POINT and source.cap < cap:
                axis, cap = source.direction, source.cap
            yield _Aim(light, group, zero, zero, zero, axis, cap), source.strength * 2 * np.pi * cap, 1 / 3
