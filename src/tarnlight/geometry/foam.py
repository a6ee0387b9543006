"""Foam that coats the liquid: a thickness and two drifts on a coarse lattice in each brick, and lace from those.

Waves have a thickness of their own, whose lace sways with them.
"""

import warp as wp

from tarnlight.compute.random import uniform
from tarnlight.geometry import lace
from tarnlight.geometry.bricks import SIDE, brick_number
from tarnlight.geometry.sea_field import Drifts, drift_at

STEP = 2  # cells of the field between nodes
ROW = SIDE // STEP + 1
NODES, SUMS = ROW**3, 5  # a node sums the thickness, and that times each of four drifts
ONE = float(1 << 15)  # in those sums
TILE = 20.0  # cells of the liquid's grid across the lace
MESH = TILE / lace.HOLES[1][0]  # and across a middling hole
RAMP = 0.9  # the span of ranks over which foam goes from nothing to opaque
WHITECAPS, FAINTEST = 3.0, 0.05  # on waves: how much finer the lace is, and the thickness that has gone
RAFTS = 9.0  # times the size of that lace
THICKEST = 0.8  # the most that foam covers on average


@wp.struct
class Coat:
    cycles: float  # see `Froth`
    cell: float


@wp.struct
class Foam:
    object: int  # the liquid's, plus one; zero while there is no foam
    origin: wp.vec3  # this and the next five are the field's
    spacing: float
    bricks: wp.vec3i
    lower: wp.vec3
    upper: wp.vec3
    table: wp.array[wp.vec2i]
    coated: wp.array[int]  # by slot; empty while there are no patches
    sums: wp.array[int]
    lace: wp.array[int]
    coat: wp.array[Coat]
    drifts: Drifts  # empty in a liquid with no waves


@wp.func
def first_sum(slot: int, node: wp.vec3i) -> int:
    return SUMS * (slot * NODES + brick_number(wp.vec3i(ROW), node))


@wp.func
def _rank(tile: wp.array[int], place: wp.vec2) -> float:
    p = place * float(lace.SIDE)
    x, y = wp.floor(p[0]), wp.floor(p[1])
    bytes_ = tile[(int(y) & (lace.SIDE - 1)) * lace.SIDE + (int(x) & (lace.SIDE - 1))]
    near = wp.lerp(float(bytes_ & 255), float((bytes_ >> 8) & 255), p[0] - x)
    far = wp.lerp(float((bytes_ >> 16) & 255), float((bytes_ >> 24) & 255), p[0] - x)
    return (wp.lerp(near, far, p[1] - y) + 0.5) / 256.0


@wp.func
def _lace(foam: Foam, place: wp.vec2, smear: wp.vec2, share: float) -> float:
    """The cover along a line across the tile; its mean over the tile is `share`."""
    lesser = wp.min(share, 1.0 - share)
    edge, total = wp.where(2.0 * lesser < RAMP, wp.sqrt(2.0 * RAMP * lesser), lesser + 0.5 * RAMP), float(0.0)
    edge = wp.where(share < 0.5, edge, 1.0 + RAMP - edge)
    for tap in range(4):
        total += wp.clamp((edge - _rank(foam.lace, place + (0.25 * float(tap) - 0.375) * smear)) / RAMP, 0.0, 1.0)
    return 0.25 * total


@wp.func
def _mean_cover(thickness: float) -> float:
    return THICKEST * (1.0 - wp.exp(-thickness / THICKEST))


@wp.func
def _blurred(cover: float, mean: float, line: wp.vec2) -> wp.vec2:
    return wp.vec2(wp.lerp(cover, mean, wp.smoothstep(0.5 * MESH, 3.0 * MESH, wp.length(line))), mean)


@wp.func
def _patches_at(foam: Foam, point: wp.vec3, smear: wp.vec3) -> wp.vec2:
    p = (point - foam.origin) / (foam.spacing * float(STEP))
    brick = wp.min(wp.max(wp.vec3i(p) / (ROW - 1), wp.vec3i()), foam.bricks - wp.vec3i(1))
    slot = foam.table[brick_number(foam.bricks, brick)][0]
    if slot < 0 or foam.coated[slot] == 0:
        return wp.vec2()
    if wp.min(wp.min(point - foam.lower, foam.upper - point)) < 1.0e-3 * foam.spacing:  # a wall is no free surface
        return wp.vec2()
    p -= wp.vec3((ROW - 1) * brick)
    first = wp.min(wp.max(wp.vec3i(p), wp.vec3i()), wp.vec3i(ROW - 2))
    thickness, drifts = float(0.0), wp.vec4()
    for corner in range(8):
        node = first + wp.vec3i(corner & 1, (corner >> 1) & 1, corner >> 2)
        near, at = wp.vec3(1.0) - wp.abs(p - wp.vec3(node)), first_sum(slot, node)
        weight = near[0] * near[1] * near[2]
        thickness += weight * float(foam.sums[at])
        for k in range(4):
            drifts[k] += weight * float(foam.sums[at + 1 + k])
    if thickness < 0.004 * ONE:
        return wp.vec2()
    coat, mean = foam.coat[0], _mean_cover(thickness / ONE)
    line, bare = wp.vec2(smear[0], smear[2]) / coat.cell, float(1.0)
    for k in range(2):
        # Each pattern takes its turn at the thickness, so strands thin out and grow where a blend would go grey.
        age = coat.cycles + 0.5 * float(k)
        share = 1.0 - wp.pow(1.0 - mean, wp.smoothstep(0.1, 0.4, wp.min(wp.frac(age), 1.0 - wp.frac(age))))
        key = wp.uint32(2 * int(age) + k)
        start = wp.vec2(point[0], point[2]) / coat.cell - wp.vec2(drifts[2 * k], drifts[2 * k + 1]) / thickness
        bare *= 1.0 - _lace(foam, start / TILE + wp.vec2(uniform(key, 0), uniform(key, 1)), line / TILE, share)
    return _blurred(1.0 - bare, mean, line)


@wp.func
def _whitecaps_at(foam: Foam, point: wp.vec3, smear: wp.vec3) -> wp.vec2:
    drift, gaps = drift_at(foam.drifts, point[0], point[2]), wp.min(point - foam.lower, foam.upper - point)
    if (
        drift[3] < 0.5 * FAINTEST
        or wp.where(foam.drifts.period[2] == 0.0, wp.min(gaps), gaps[1]) < 1.0e-3 * foam.spacing
    ):
        return wp.vec2()
    scale = WHITECAPS / foam.coat[0].cell
    line, start = scale * wp.vec2(smear[0], smear[2]), scale * wp.vec2(point[0] - drift[0], point[2] - drift[1])
    # The same pattern, far larger and turned, tears the foam into veins and rafts.
    raft = 1.0 - _rank(
        foam.lace, wp.vec2(0.8 * start[0] + 0.6 * start[1], 0.8 * start[1] - 0.6 * start[0]) / (RAFTS * TILE)
    )
    raft = wp.lerp(3.0 * raft * raft, 1.0, wp.smoothstep(0.5 * RAFTS * MESH, 3.0 * RAFTS * MESH, wp.length(line)))
    mean = _mean_cover(wp.max((0.15 + 0.85 * raft) * wp.min(drift[3], 1.2 + 0.1 * drift[3]) - FAINTEST, 0.0))
    return _blurred(_lace(foam, start / TILE, line / TILE, mean), mean, line)


@wp.func
def foam_at(foam: Foam, point: wp.vec3, smear: wp.vec3) -> wp.vec2:
    """The share that foam covers of a footprint whose long axis is `smear`, and the same without the lace."""
    cover = wp.vec2()
    if foam.coated.shape[0] > 0:
        cover = _patches_at(foam, point, smear)
    if foam.drifts.values.shape[0] > 0:
        cover += wp.cw_mul(wp.vec2(1.0) - cover, _whitecaps_at(foam, point, smear))
    return cover
