"""Frames and distributions of directions."""

import warp as wp

FAR = 1.0e30  # the distance to the sky


@wp.func
def frame_about(n: wp.vec3) -> wp.mat33:
    """Rows: two tangents, then the unit vector `n` (Duff et al. 2017)."""
    s = wp.copysign(1.0, n[2])
    a = -1.0 / (s + n[2])
    b = n[0] * n[1] * a
    return wp.mat33(1.0 + s * n[0] * n[0] * a, s * b, -s * n[0], b, s + n[1] * n[1] * a, -n[1], n[0], n[1], n[2])


@wp.func
def sample_disc(u: wp.vec2) -> wp.vec2:
    angle = wp.TAU * u[1]
    return wp.sqrt(u[0]) * wp.vec2(wp.cos(angle), wp.sin(angle))


@wp.func
def sample_cosine(u: wp.vec2) -> wp.vec3:
    """About +z, with density z / pi."""
    p = sample_disc(u)
    return wp.vec3(p[0], p[1], wp.sqrt(1.0 - u[0]))


@wp.func
def sample_cap(height: float, u: wp.vec2) -> wp.vec3:
    """Uniform on the cap about +z whose `height` is 1 - cos(half angle): a solid angle of 2 pi `height`."""
    drop = height * u[0]
    p = sample_disc(wp.vec2(wp.max(drop * (2.0 - drop), 0.0), u[1]))
    return wp.vec3(p[0], p[1], 1.0 - drop)


@wp.func
def reflect(wo: wp.vec3, n: wp.vec3) -> wp.vec3:
    return 2.0 * wp.dot(wo, n) * n - wo
