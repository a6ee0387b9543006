"""Everything that fixes a pipeline's buffers and graphs."""

from dataclasses import dataclass
from functools import partial

from tarnlight.render.paths import lane_shape
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import padded_pixels

RETURNING = 0.6  # between an open field and a closed room
UNLIMITED = 250  # bounces or events: roulette ends a path long before


@dataclass(frozen=True)
class Plan:
    converging: bool
    size: tuple[int, int]
    view: str
    filters: bool
    photons: int  # a pass
    bounces: int
    returning: float  # see `View`
    events: int  # at glass, water and mirrors, along one path; zero if the scene has none
    camera_lanes: tuple[int, int, int]  # see `lane_shape`
    photon_lanes: tuple[int, int, int]

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]


def make_plan(scenery: Scenery, size: tuple[int, int], converging: bool) -> Plan:
    machine, quality = scenery.machine, scenery.scene.quality
    pixels, camera = size[0] * size[1], lane_shape(machine, padded_pixels(size))
    if converging:
        bounces, events, photons = UNLIMITED, UNLIMITED, min(max(pixels, 1 << 14), 1 << 20)
    else:  # voxel water has no waves, and so its caustics have no fine detail
        bounces, events, photons = 2, 10, min(max(pixels // (2 if scenery.focuses else 16), 1 << 16), 1 << 21)
    returning = 0.0 if converging or quality.bounces is not None else RETURNING
    bounces = bounces if quality.bounces is None else quality.bounces
    plan = partial(Plan, converging, size, quality.view, quality.filter)
    if not scenery.branching or quality.view != "picture":
        return plan(0, bounces, returning, 0, camera, (0, 0, 0))
    photons = quality.photons or photons
    return plan(photons, bounces, returning, events, camera, lane_shape(machine, photons))
