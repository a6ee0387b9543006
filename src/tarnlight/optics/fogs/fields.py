"""What the fogs are at a point, and the most that they can be along the next stretch of a ray."""

import warp as wp

from tarnlight.compute.intrinsics import between, fetch, fetch4, highest, least, lowest, most, saturate
from tarnlight.compute.packing import xyz
from tarnlight.optics.directions import FAR

BLOCK = 8  # voxels along a block, which a ray passes in one stretch
GRAIN = 64  # voxels along the tile of detail that frays clouds
FRAYING, FIRMNESS = 0.22, 9.0  # how deep that cuts into a cloud's field, and how fast density rises within
FARTHEST = 500.0  # steps through blunt clouds, past which a grazing ray meets no more
WIDENING = 0.012  # the least step through clouds, over the distance gone
GRAIN_SCALE = wp.vec3(5.0, 2.2, 5.0)  # of its voxels in one of the cloud's


@wp.struct
class Fog:
    lower: wp.vec3
    upper: wp.vec3
    host: int  # AIR or WATER: it fills only that
    absorption: wp.vec3  # per metre, where the grid holds 1
    scattering: wp.vec3
    emission: wp.vec3
    anisotropy: float
    origin: wp.vec3  # of the grid
    scale: wp.vec3  # voxels in a metre
    size: wp.vec3i  # zero if it is uniform
    first: int  # of its values
    first_block: int
    first_stop: int  # of its transfer
    stops: int  # or zero for none
    grain: int  # the first value of a cloud's detail, or -1. Clouds repeat along x and z
    step: float  # metres, for marching
    peak: float  # the share of its scattering that is taken as straight on, if it is blunt


@wp.struct
class Fogs:
    all: wp.array[Fog]
    values: wp.array[float]  # z runs fastest, and each grid has a border of one voxel
    peaks: wp.array[float]  # by block: its greatest density
    knots: wp.array[float]  # by stop: its value
    transfers: wp.array[wp.vec4]  # and its colour and density


@wp.struct
class Matter:
    """Per metre."""

    absorption: wp.vec3
    scattering: wp.vec3
    emission: wp.vec3
    anisotropy: float  # of one of the fogs there, drawn by how much it scatters


@wp.struct
class Stretch:
    end: float
    absorption: wp.vec3  # these two of the uniform fogs alone
    scattering: wp.vec3
    majorant: float  # of the grids' extinction
    step: float
    glows: bool


@wp.func
def blocks_of(size: wp.vec3i) -> wp.vec3i:
    return (size + wp.vec3i(BLOCK - 1)) / BLOCK


@wp.func
def _along_z(values: wp.array[float], i: int, share: float) -> float:
    return wp.lerp(fetch(values, i), fetch(values, i + 1), share)


@wp.func
def _interpolated(values: wp.array[float], first: int, size: wp.vec3i, voxels: wp.vec3) -> float:
    p = between(voxels, wp.vec3(), wp.vec3(size)) + wp.vec3(0.5)
    corner, row = wp.vec3i(p), size[2] + 2
    f, sheet = p - wp.vec3(corner), row * (size[1] + 2)
    i = first + corner[0] * sheet + corner[1] * row + corner[2]
    near = wp.lerp(_along_z(values, i, f[2]), _along_z(values, i + row, f[2]), f[1])
    far = wp.lerp(_along_z(values, i + sheet, f[2]), _along_z(values, i + sheet + row, f[2]), f[1])
    return wp.lerp(near, far, f[0])


@wp.func
def _wrapped(p: wp.vec3, size: wp.vec3) -> wp.vec3:
    tiles = wp.cw_div(p, size)
    return p - wp.cw_mul(wp.vec3(wp.floor(tiles[0]), wp.floor(tiles[1]), wp.floor(tiles[2])), size)


@wp.func
def _in_voxels(fog: Fog, point: wp.vec3) -> wp.vec3:
    p = wp.cw_mul(point - fog.origin, fog.scale)
    if fog.grain < 0:
        return p
    tiled = _wrapped(p, wp.vec3(fog.size))
    return wp.vec3(tiled[0], p[1], tiled[2])


@wp.func
def firmed(field: float) -> float:
    return saturate(field * FIRMNESS)


@wp.func
def transferred(fogs: Fogs, fog: Fog, value: float) -> wp.vec4:
    row = wp.lower_bound(fogs.knots, fog.first_stop + 1, fog.first_stop + fog.stops, value)
    below = fetch(fogs.knots, row - 1)
    share = saturate((value - below) / most(fetch(fogs.knots, row) - below, 1.0e-30))
    return wp.lerp(fetch4(fogs.transfers, row - 1), fetch4(fogs.transfers, row), share)


@wp.func
def _filling(fogs: Fogs, fog: Fog, point: wp.vec3) -> wp.vec4:
    """Colour and density."""
    if fog.size[0] == 0:
        return wp.vec4(1.0)
    p = _in_voxels(fog, point)
    value = _interpolated(fogs.values, fog.first, fog.size, p)
    if fog.stops > 0:
        return transferred(fogs, fog, value)
    if fog.grain < 0:
        return wp.vec4(1.0, 1.0, 1.0, value)
    if value > 0.0 and value < FRAYING + 1.0 / FIRMNESS:
        fine = _wrapped(wp.cw_mul(p, GRAIN_SCALE), wp.vec3(float(GRAIN)))
        value -= FRAYING * _interpolated(fogs.values, fog.grain, wp.vec3i(GRAIN), fine)
    return wp.vec4(1.0, 1.0, 1.0, firmed(value))


@wp.func
def _turning(fog: Fog, is_blunt: bool) -> float:
    """A *blunt* fog counts the peak of its phase function as light that goes straight on (Joseph et al. 1976)."""
    return wp.where(is_blunt, 1.0 - fog.peak, 1.0)


@wp.func
def matter_at(fogs: Fogs, point: wp.vec3, host: int, is_blunt: bool, u: float) -> Matter:
    m, x, total = Matter(), float(u), float(0.0)
    for n in range(fogs.all.shape[0]):
        fog = fogs.all[n]
        if fog.host == host and lowest(point - fog.lower) >= 0.0 and lowest(fog.upper - point) >= 0.0:
            filling = _filling(fogs, fog, point)
            color, g = xyz(filling) * filling[3], fog.anisotropy
            scattering = wp.cw_mul(fog.scattering, color)
            m.absorption += (fog.absorption + fog.scattering) * filling[3] - scattering
            m.scattering += scattering * _turning(fog, is_blunt)
            m.emission += wp.cw_mul(fog.emission, color)
            own = highest(scattering) * _turning(fog, is_blunt)
            total += own
            share = own / most(total, 1.0e-30)
            m.anisotropy = wp.where(x < share, 1.0 - (1.0 - g) / _turning(fog, is_blunt), m.anisotropy)
            x = wp.where(x < share, x, x - share) / most(wp.where(x < share, share, 1.0 - share), 1.0e-20)
    return m


@wp.func
def span_of(lower: wp.vec3, upper: wp.vec3, origin: wp.vec3, inverse: wp.vec3) -> wp.vec2:
    a, b = wp.cw_mul(lower - origin, inverse), wp.cw_mul(upper - origin, inverse)
    return wp.vec2(highest(wp.min(a, b)), lowest(wp.max(a, b)))


@wp.func
def stretch_at(
    fogs: Fogs, origin: wp.vec3, direction: wp.vec3, inverse: wp.vec3, host: int, is_blunt: bool, t: float
) -> Stretch:
    """From `t` to where the ray next enters or leaves a fog or a block. `inverse` is the direction's reciprocal."""
    s = Stretch()
    s.end = FAR
    s.step = FAR
    for n in range(fogs.all.shape[0]):
        fog = fogs.all[n]
        span = span_of(fog.lower, fog.upper, origin, inverse)
        if is_blunt and fog.grain >= 0:
            span[1] = least(span[1], most(span[0], 0.0) + FARTHEST * fog.step)
        if fog.host == host and span[0] < span[1] and t < span[1]:
            s.end = least(s.end, wp.where(t < span[0], span[0], span[1]))
            if t >= span[0] and fog.size[0] == 0:
                s.absorption += fog.absorption
                s.scattering += fog.scattering * _turning(fog, is_blunt)
                s.glows = s.glows or highest(fog.emission) > 0.0
            elif t >= span[0]:
                ahead = t * 1.000002 + 0.002 * fog.step  # takes a point on a face into the next block
                p, blocks = _in_voxels(fog, origin + ahead * direction) / float(BLOCK), blocks_of(fog.size)
                block = wp.vec3i(between(p, wp.vec3(), wp.vec3(blocks) - wp.vec3(0.5)))
                corner = wp.vec3(block)
                leave = span_of(corner, corner + wp.vec3(1.0), p, wp.cw_div(inverse, fog.scale) * float(BLOCK))[1]
                s.end = least(s.end, ahead + most(leave, 0.0))
                peak = fetch(fogs.peaks, fog.first_block + (block[0] * blocks[1] + block[1]) * blocks[2] + block[2])
                turning = wp.where(fog.stops == 0, _turning(fog, is_blunt), 1.0)
                s.majorant += peak * highest(fog.absorption + fog.scattering * turning)
                step = most(fog.step, wp.where(fog.grain < 0, 0.0, WIDENING * t))
                s.step = least(s.step, wp.where(peak > 0.0, step, FAR))
                s.glows = s.glows or peak * highest(fog.emission) > 0.0
    return s
