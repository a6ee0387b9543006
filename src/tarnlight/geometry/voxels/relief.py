"""The lie of a landscape's ground, in metres from its middle."""

import warp as wp

from tarnlight.compute.random import GOLDEN, combine, mix

VALLEYS = 190.0  # from one to the next


@wp.struct
class Land:
    key: wp.uint32
    voxel: float
    middle: wp.vec2  # in voxels
    lakes: float  # their level
    hills: float
    peaks: float
    forest: float
    caves: int


@wp.func
def _slope_at(key: wp.uint32, x: int, z: int, offset: wp.vec2) -> float:
    bits = int(mix(key + wp.uint32(x) * GOLDEN + wp.uint32(z) * wp.uint32(0x2C1B3C6D)))
    return (float((bits << 16) >> 16) * offset[0] + float(bits >> 16) * offset[1]) / 32768.0


@wp.func
def noise(land: Land, which: int, p: wp.vec2, length: float) -> float:
    """Perlin's, with hills some `length` apart. It seldom leaves -1 to 1."""
    key, q = (
        combine(land.key, which),
        wp.vec2(0.8 * p[0] + 0.6 * p[1], 0.8 * p[1] - 0.6 * p[0]) / length + wp.vec2(0.37),
    )
    x, z = int(wp.floor(q[0])), int(wp.floor(q[1]))
    t = q - wp.vec2(float(x), float(z))
    u, v = wp.smoothstep(0.0, 1.0, t[0]), wp.smoothstep(0.0, 1.0, t[1])
    near = wp.lerp(_slope_at(key, x, z, t), _slope_at(key, x + 1, z, t - wp.vec2(1.0, 0.0)), u)
    far = wp.lerp(_slope_at(key, x, z + 1, t - wp.vec2(0.0, 1.0)), _slope_at(key, x + 1, z + 1, t - wp.vec2(1.0)), u)
    return 1.8 * wp.lerp(near, far, v)


@wp.func
def relief(land: Land, p: wp.vec2) -> wp.vec2:
    """The height of the ground without its roughness, and how mountainous it is, from 0 to 1."""
    warped = p + 13.0 * wp.vec2(noise(land, 0, p, 70.0), noise(land, 1, p, 70.0))
    flank = wp.abs(wp.sin(wp.PI * (warped[0] + 14.0 * wp.sin(warped[1] / 31.0)) / VALLEYS))
    high = wp.smoothstep(0.1, 1.1, wp.max(flank, wp.sin(-wp.PI * warped[1] / VALLEYS)))
    rolling, ridged, weight, length = float(0.0), float(0.0), float(0.55), float(52.0)
    for octave in range(5):
        rolling += weight * noise(land, 2 + octave, warped, length)
        crest = 1.0 - wp.abs(noise(land, 8 + octave, warped, 1.15 * length))
        ridged += weight * crest * crest * wp.where(octave == 0, 1.0, wp.min(2.2 * ridged + 0.2, 1.0))
        weight *= 0.46
        length *= 0.48
    floor = 0.5 * land.hills * (rolling + 0.9 * flank - 0.1)
    return wp.vec2(land.lakes + floor + land.peaks * high * high * ridged, high)


@wp.func
def steepness(land: Land, p: wp.vec2, height: float) -> float:
    """The tangent of the slope at a place whose relief is `height`."""
    step = 0.3
    return (
        wp.length(
            wp.vec2(relief(land, p + wp.vec2(step, 0.0))[0], relief(land, p + wp.vec2(0.0, step))[0]) - wp.vec2(height)
        )
        / step
    )


@wp.func
def roughness(land: Land, p: wp.vec2) -> float:
    """Within half a metre or so, and down to the voxel."""
    return 0.3 * noise(land, 14, p, 1.9) + 0.14 * noise(land, 15, p, 0.7) + 0.06 * noise(land, 16, p, 0.23)
