"""Everything that fixes a pipeline's buffers and graphs."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tarnlight.optics.lens import Pose
from tarnlight.optics.lights import SUN
from tarnlight.optics.materials import AIR
from tarnlight.render.paths import lane_shape
from tarnlight.render.scenery import Scenery
from tarnlight.render.techniques import Techniques, choose_techniques
from tarnlight.render.view import padded_pixels
from tarnlight.scene.sea_state import is_open

SMALL_SUN = 4e-5  # the cap of one a degree across
IN_SMOKE = 2  # more bounces in real time
PATIENCE, MOST_COLLISIONS = 2.5, 24  # that real time allows in murky water: times their mean, and in all
EVEN_MIST, CLOUDY_MIST = 180, 240  # rows that are enough for an even fog, and for clouds
UNLIMITED = 250  # bounces or events: roulette ends a path long before


@dataclass(frozen=True)
class Plan:
    converging: bool
    size: tuple[int, int]  # that is traced
    shown: tuple[int, int]
    techniques: Techniques
    view: str
    filters: bool
    is_raw: bool
    has_looks: bool  # see `Queue.looks`
    culls: bool
    has_sharp_sun: (
        bool  # the only light is a small sun, whose shadows among voxels or models are too fine for the denoiser
    )
    focuses: bool  # see `Scenery`
    is_at_sea: bool  # on open water, where fewer photons light as much
    photons: int  # a pass
    bounces: int
    is_open_ended: bool  # see `View`
    events: int  # at glass, water and mirrors, along one path; zero if the scene has none
    camera_lanes: tuple[int, int, int]  # see `lane_shape`
    photon_lanes: tuple[int, int, int]
    denoised: bool = False  # a converging picture, by `neural`
    has_fog: bool = False
    has_only_clouds: bool = False
    mist_stride: int = 2  # pixels along one of the `mist`'s
    beams: int = 0  # that show from the side

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def shown_pixels(self) -> int:
        return self.shown[0] * self.shown[1]

    def traced(self, lens: Pose) -> Pose:
        """The lens of the pixels that are traced, for that of those that are shown."""
        if self.size == self.shown:
            return lens
        return lens._replace(centre=(self.size[0] / 2, self.size[1] / 2), pitch=lens.pitch / self.techniques.scale)


class Request(NamedTuple):
    """As `World.render` takes it."""

    size: tuple[int, int]
    samples: int | None = None
    labelled: bool = True
    draft: bool = False
    denoised: bool = False


def make_plan(scenery: Scenery, request: Request) -> Plan:
    machine, quality, converging = scenery.machine, scenery.scene.quality, bool(request.samples)
    view = "preview" if quality.level == "preview" and quality.view == "picture" and not converging else quality.view
    techniques = choose_techniques(scenery) if view == "picture" and not converging else Techniques()
    size = max(round(request.size[0] * techniques.scale), 1), max(round(request.size[1] * techniques.scale), 1)
    is_at_sea = bool(scenery.scene.liquid and is_open(scenery.scene.liquid))
    # With few photons, one lane fills the other's sparse rounds.
    abreast = 1 if converging or (scenery.focuses and not is_at_sea) else 2
    pixels, camera = size[0] * size[1], lane_shape(machine, padded_pixels(size), abreast)
    fewest = 1 << 14 if request.draft else 1 << 16
    if converging:
        bounces, events, photons = UNLIMITED, UNLIMITED, min(max(pixels, 1 << 14), 1 << 20)
    elif scenery.focuses:  # on open water the photons follow the eye, so fewer go to waste
        share = 4 if is_at_sea else 2
        bounces, events, photons = 2, 10, min(max(-(-pixels // share), fewest), 1 << 21)
    else:  # voxel water has no waves to fold over, or to give its caustics fine detail
        bounces, events, photons = 2, 4, min(max(pixels // 16, fewest), 1 << 21)
    is_open_ended = not converging and (quality.bounces is None or (techniques.has_probes and quality.bounces > 0))
    if not converging and scenery.fogs:  # a collision that is traced to counts as a bounce
        bounces += IN_SMOKE * any(
            row.host == AIR and row.grain < 0 and max(row.scattering) > 0 for row in scenery.fogs.rows
        )
        bounces += min(int(PATIENCE * max(scenery.collisions - 0.5, 0)), MOST_COLLISIONS)
    bounces = bounces if quality.bounces is None else quality.bounces
    is_sunlit = [source.kind == SUN and source.cap < SMALL_SUN for source in scenery.sources[:2]] == [True]
    has_sharp_sun = is_sunlit and not converging and (len(scenery.voxels.box.rows) > 0 or scenery.is_dressed)
    culls = quality.culling and view == "picture" and not converging and scenery.scene.camera.lens == "pinhole"
    filtering = quality.filter and not quality.raw, quality.raw
    traits = *filtering, scenery.is_dressed, culls, has_sharp_sun, scenery.focuses, is_at_sea
    denoised = request.denoised and view == "picture"
    plan = partial(Plan, converging, size, request.size, techniques, view, *traits, denoised=denoised)
    if view == "picture" and scenery.fogs:
        rows = [CLOUDY_MIST if row.grain >= 0 else min(size) if row.size[0] else EVEN_MIST for row in scenery.fogs.rows]
        stride = min(max(min(size) // max(rows, default=1), 2), 6)
        plan = partial(plan, has_fog=bool(scenery.fogs.rows), mist_stride=stride, beams=len(scenery.beam_dusts))
        plan = partial(plan, has_only_clouds=[row.grain >= 0 for row in scenery.fogs.rows] == [True])
    if not scenery.branching or view != "picture":
        return plan(0, bounces, is_open_ended, 0, camera, (0, 0, 0))
    photons = quality.photons or photons
    return plan(photons, bounces, is_open_ended, events, camera, lane_shape(machine, photons))
