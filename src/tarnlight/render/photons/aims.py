"""Where photons are sent: from each light towards each group of specular objects.

A photon counts only if the first thing it hits is in its aim's group, so aims may overlap. Each aim is a unit square
cut into patches, and the patches share the photons.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.halving import median_order
from tarnlight.compute.tables import Tables, records
from tarnlight.optics.light_table import Source
from tarnlight.optics.lights import BEAM, PEAKS, SUN
from tarnlight.optics.sky import SkyPicture
from tarnlight.optics.spectrum import LUMINANCE
from tarnlight.render.scenery import Scenery
from tarnlight.scene.sea_state import is_open

ANY_GROUP, NO_GROUP = -1, -2
CONE, AROUND = -1, -2
THINNEST = 0.01  # of a group's longest side: a flat mirror may turn, so all its faces get aims
MOST_GROUPS_LOG = 3  # of objects; the liquid is one more
MANY_LIGHTS = 64  # past this, all objects are one group
PHOTONS_A_PATCH, MOST_PATCHES = 96, 1024  # the second is for one aim
NEARBY = 40.0  # metres: the side of the square of open water whose light stands for that of all
CORE = 1 - np.cos(np.radians(2.5))  # a cap this small counts as one direction in real time

Array = NDArray[np.float64]


@wp.struct
class Aim:
    """A distant light aims at a face of the group's bounds; a nearby one along a cone that holds them.

    Open water has no bounds, so there it aims at the mean surface AROUND the eye, in rings that widen outwards.
    `follow_groups` sets the face and the cone.
    """

    light: int
    group: int
    face: int  # twice the axis, plus one on the upper side; or CONE, or AROUND
    corner: wp.vec3
    across: wp.vec3  # the face's two edges
    along: wp.vec3
    axis: wp.vec3  # into the face, or along the cone
    cap: float  # of the cone; for a distant light, of the directions around `core` that another aim stands for
    core: wp.vec3  # a direction of travel
    parallel: wp.vec3  # if not zero, the irradiance of photons that all travel along `core`
    first: int  # patch
    patches: wp.vec2i


@wp.struct
class Aims:
    all: wp.array[Aim]
    of_patch: wp.array[int]
    prior: wp.array[wp.float64]  # by patch: the share of photons that precedes it, with nothing known of the view
    group_of: wp.array[int]  # by object
    members: wp.array[int]  # the objects that have a group
    boxes: wp.array[wp.vec3]  # two corners for each group
    bounds: wp.array[wp.vec3]  # of the scene
    level: wp.array[float]  # of open water
    flux: wp.array[float]  # of all aims, roughly: the scale of fixed-point sums


@dataclass
class _Aim:
    light: int
    group: int
    face: int
    cap: float = 0.0
    core: Array = field(default_factory=lambda: np.zeros(3))
    parallel: Array = field(default_factory=lambda: np.zeros(3))


Found = tuple[_Aim, float, float]
"""An aim, its luminous flux, and its width over its height as the light sees it."""


def make_aims(tables: Tables, scenery: Scenery, photons: int, hurried: bool) -> "Aims | None":
    """None if no light can reach a specular surface."""
    group_of, boxes = _groups(scenery)
    sources = enumerate(scenery.sources if boxes else ())
    liquid, sky = scenery.scene.liquid, scenery.sky_picture
    sea = len(boxes) - 1 if liquid and is_open(liquid) else None
    found = [aim for n, source in sources for aim in _aims_of(n, source, boxes, sea, sky, hurried)]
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
        (aim.light, aim.group, aim.face, *np.zeros((4, 3)), aim.cap, aim.core, aim.parallel, first, grid)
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
    aims.members = tables.put("grouped", np.flatnonzero(group_of != NO_GROUP), int)
    aims.boxes, aims.bounds = tables.room("group boxes", 2 * len(boxes), wp.vec3), scenery.posed.bounds
    aims.flux = tables.put("flux", flux.sum(keepdims=True), float)
    aims.level = tables.put("level", np.array([liquid.bounds[0][1] + liquid.depth if liquid else 0]), float)
    return aims


def _groups(scenery: Scenery) -> tuple[NDArray[np.intp], list[Array]]:
    """Each object's group, and each group's bounds."""
    numbers = scenery.specular
    groups = [numbers[n : n + 1] for n in range(len(numbers))]
    if groups and len(scenery.sources) > MANY_LIGHTS:
        groups = [numbers]
    elif len(groups) > 1 << MOST_GROUPS_LOG:
        order = median_order(scenery.boxes[numbers].mean(axis=1), MOST_GROUPS_LOG)
        groups = np.array_split(numbers[order], 1 << MOST_GROUPS_LOG)
    if scenery.scene.liquid:
        groups.append(np.array([len(scenery.placed)]))
    group_of, boxes = np.full(len(scenery.placed) + 1, NO_GROUP), []
    for group, members in enumerate(groups):
        group_of[members] = group
        boxes.append(np.array([scenery.boxes[members, 0].min(axis=0), scenery.boxes[members, 1].max(axis=0)]))
    return group_of, boxes


def _aims_of(
    light: int, source: Source, boxes: list[Array], sea: int | None, sky: SkyPicture, hurried: bool
) -> Iterator[Found]:
    """`sea` is the group of open water."""
    if source.kind == BEAM:
        flux = source.strength * np.pi * source.radius**2
        yield _Aim(light, ANY_GROUP, CONE), flux, 1 / 3
    elif source.kind in (SUN, PEAKS):
        for part in _parts(source, sky, hurried):
            for group, box in enumerate(boxes):
                if group == sea:
                    irradiance = np.maximum(-part.flows[:, 1], 0).sum()
                    yield _Aim(light, group, AROUND, part.cap, part.core, part.parallel), irradiance * NEARBY**2, 1
                else:
                    yield from _faces(light, group, box, part)
    else:
        for group, (lower, upper) in enumerate(boxes):
            distance = np.linalg.norm((lower + upper) / 2 - source.position)
            radius = np.linalg.norm(upper - lower) / 2 + source.radius
            cap = min(1 - np.sqrt(1 - (radius / distance) ** 2) if distance > radius else 2.0, source.cap)
            yield _Aim(light, group, CONE), source.strength * 2 * np.pi * cap, 1 / 3


@dataclass
class _Part:
    """Of a distant light. `flows` [n, 3] are directions of travel, each as long as its luminous irradiance."""

    flows: Array
    spill: float  # the angle by which the light of a flow may stray from it
    cap: float
    core: Array
    parallel: Array


def _parts(source: Source, sky: SkyPicture, hurried: bool) -> Iterator[_Part]:
    """Photons from all over a disc lose their even spacing on the way, so in a `hurried` picture a small sun, or the
    brightest spot of a photograph, sends them in parallel."""
    if source.kind == SUN:
        flows = source.direction[None] * source.strength
        if source.cap <= (CORE if hurried else 0):
            yield _Part(flows, 0, 0, source.direction, source.color)
        else:
            yield _Part(flows, np.sqrt(2 * source.cap), 0, source.direction, np.zeros(3))
        return
    flows, spill = -sky.arrivals, np.pi / len(sky.glow)
    strengths = np.linalg.norm(flows, axis=1)
    core = flows[strengths.argmax()] / strengths.max()
    within = flows @ core >= (1 - CORE) * strengths
    if not hurried or spill**2 > CORE:
        yield _Part(flows, spill, 0, core, np.zeros(3))
        return
    flow, colors = flows[within].sum(axis=0, keepdims=True), sky.peaks[within]
    yield _Part(flow, 0, 0, flow[0] / np.linalg.norm(flow), strengths[within] / (colors @ LUMINANCE) @ colors)
    if not within.all():
        yield _Part(flows[~within], spill, CORE, core, np.zeros(3))


def _faces(light: int, group: int, box: Array, part: _Part) -> Iterator[Found]:
    strengths = np.linalg.norm(part.flows, axis=1)
    sides = box[1] - box[0]
    edges, mean = np.diag(np.maximum(sides, THINNEST * sides.max())), part.flows.sum(axis=0) / strengths.sum()
    for axis, side in np.ndindex(3, 2):
        inward, across, along = np.eye(3)[axis] * (1 - 2 * side), edges[axis - 1], edges[axis - 2]
        irradiance = np.maximum(part.flows @ inward + part.spill * strengths, 0).sum()
        width, height = (float(np.linalg.norm(edge - (edge @ mean) * mean)) + 1e-9 for edge in (across, along))
        aim = _Aim(light, group, 2 * axis + side, part.cap, part.core, part.parallel)
        yield aim, irradiance * np.linalg.norm(np.cross(across, along)), width / height
