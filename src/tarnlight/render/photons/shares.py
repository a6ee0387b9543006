"""Shares the photons among the patches, by how much of each patch's light the camera saw in the last pass."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import xyz
from tarnlight.compute.program import Program
from tarnlight.compute.random import uniform
from tarnlight.compute.scan import exclusive_scan
from tarnlight.compute.workers import raise_shared
from tarnlight.optics.lens import footprint
from tarnlight.optics.spectrum import luminance
from tarnlight.render.paths import Path
from tarnlight.render.photons.aims import AROUND, Aims
from tarnlight.render.photons.cells import cell_at, cell_key
from tarnlight.render.photons.landings import BRANCHES, Landings
from tarnlight.render.view import FIRST_SCOUT, View, stamp_of

kernel_module(__name__, fast_math=False)

MARKS = 1 << 18
MARK_PIXELS = 16.0  # the least width of a cell that is marked as seen
# Of the photons, these shares follow the light that was seen, and all the light that landed, which shows by its bounce.
# The rest ignore the previous pass, so that no patch starves.
SEEN_SHARE, LANDED_SHARE = 0.8, 0.12
FAINTEST_SEEN, WIDEST_SEEN = 0.12, 3.0
AROUND_EVEN = 10.0  # metres
STEPS, IN_PASSING = 4, 0.7  # of importance; and that of a photon in murky water
PROBES = 16  # photons that speak for a patch


@wp.struct
class Shares:
    marks: wp.array[int]  # two tables in turns, by a hash of cells in the world: see `mark_seen`
    scores: wp.array[wp.vec2l]  # by patch: of the light seen, and landed
    totals: wp.array[wp.vec2l]  # their running sum
    starts: wp.array[int]  # by patch: its first photon
    expected: wp.array[float]  # by patch: its number of photons before rounding


def make_shares(machine: Machine, patches: int) -> Shares:
    shares = Shares()
    shares.marks = machine.zeros(2 * MARKS, int)
    shares.scores, shares.totals = (machine.zeros(patches + 1, wp.vec2l) for _ in range(2))
    shares.starts, shares.expected = machine.zeros(patches + 1, int), machine.zeros(patches + 1, float)
    return shares


def add_allotment(program: Program, aims: Aims, shares: Shares, landings: Landings, view: View) -> None:
    """Reads the landings of the previous pass, so it goes before the photons are sent."""
    patches = len(aims.of_patch)
    program.launch(score_patches, patches, aims, shares, landings, view)
    exclusive_scan(program, shares.scores, shares.totals)
    program.launch(allot_photons, patches + 1, aims, shares, view, len(landings.places) // BRANCHES)


@wp.func
def _mark_of(view: View, sample: int, point: wp.vec3) -> int:
    level = wp.ceil(wp.log2(footprint(view.now[0].lens, point) * MARK_PIXELS))
    p = point * wp.pow(2.0, -level) + wp.vec3(0.37)  # off the round numbers where floors and walls lie
    key = cell_key(int(level), cell_at(p))
    return (sample & 1) * MARKS + int(key & wp.uint32(MARKS - 1))


@wp.func
def has_photons(shares: Shares) -> bool:
    return shares.starts.shape[0] > 1


@wp.func
def mark_seen(shares: Shares, view: View, point: wp.vec3, path: Path, importance: float) -> None:
    """A cell keeps the last pass to see it, and the most importance that this gave it. A faint or shrunken view does
    not count."""
    if wp.max(path.weight) < FAINTEST_SEEN or wp.abs(path.width) > WIDEST_SEEN * footprint(view.now[0].lens, point):
        return
    mark = _mark_of(view, view.now[0].sample, point)
    value = STEPS * stamp_of(view.now[0].sample) + int(wp.ceil(importance * float(STEPS))) - 1
    if shares.marks[mark] < value:
        raise_shared(shares.marks, mark, value)


@wp.func
def _importance_at(shares: Shares, view: View, point: wp.vec3) -> float:
    """In the previous pass; zero if it was not seen."""
    value = shares.marks[_mark_of(view, view.now[0].sample - 1, point)]
    return wp.where(value // STEPS == stamp_of(view.now[0].sample - 1), float(value % STEPS + 1) / float(STEPS), 0.0)


@wp.kernel
def score_patches(aims: Aims, shares: Shares, landings: Landings, view: View) -> None:
    """Noise in the picture is least with photons in proportion to flux over the width of a pixel where it lands."""
    patch = wp.tid()
    if view.now[0].scouting == FIRST_SCOUT:
        shares.scores[patch] = wp.vec2l()
        return
    first = shares.starts[patch]
    count = shares.starts[patch + 1] - first
    probes = wp.min(count, PROBES)
    squared = wp.vec2()
    for branch in range(BRANCHES):
        flux, landed, worth = float(0.0), float(0.0), wp.vec2()
        for probe in range(probes):
            i = (first + (probe * count) // probes) * BRANCHES + branch
            power = wp.abs(luminance(xyz(landings.powers[i])))
            if power > 0.0:
                point = xyz(landings.places[i])
                flux += power / aims.flux[0] * float(count) / float(probes)
                nearness = view.now[0].lens.pitch / footprint(view.now[0].lens, point)
                if aims.all[aims.of_patch[patch]].face == AROUND:  # far water fills few pixels
                    nearness *= wp.min(AROUND_EVEN * nearness, 1.0)
                seen = _importance_at(shares, view, point)
                if view.now[0].nearness > 0.0 and landings.places[i][3] < 0.0:  # in water it may show on its way
                    seen = wp.max(seen, IN_PASSING)
                worth += wp.vec2(seen, 1.0) * (nearness * nearness)
                landed += 1.0
        squared += worth * (flux * flux / wp.max(landed, 1.0))
    score = wp.vec2l(wp.min(wp.vec2(wp.sqrt(squared[0]), wp.sqrt(squared[1])), wp.vec2(1.0e2)) * 1.0e12)
    shares.scores[patch] = wp.max(score, shares.scores[patch] * wp.int64(7) / wp.int64(8))


@wp.func
def _share_before(aims: Aims, shares: Shares, patch: int) -> wp.float64:
    share = aims.prior[patch]
    for which in range(2):
        total = shares.totals[shares.totals.shape[0] - 1][which]
        if total > wp.int64(0):
            weight = wp.float64(wp.where(which == 0, SEEN_SHARE, LANDED_SHARE))
            share += weight * (wp.float64(shares.totals[patch][which]) / wp.float64(total) - aims.prior[patch])
    return share


@wp.kernel
def allot_photons(aims: Aims, shares: Shares, view: View, photons: int) -> None:
    """Rounds at random, so that a patch which is owed half a photon gets one every other pass."""
    patch = wp.tid()
    before = _share_before(aims, shares, patch) * wp.float64(photons)
    after = _share_before(aims, shares, wp.min(patch + 1, aims.of_patch.shape[0])) * wp.float64(photons)
    offset = 0.001 + 0.998 * uniform(view.now[0].key, view.now[0].sample)
    shares.starts[patch] = int(before + wp.float64(offset))
    shares.expected[patch] = float(after - before)
