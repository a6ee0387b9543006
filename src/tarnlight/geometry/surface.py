"""What every kind of geometry tells the tracer.

A kind is a `wp.struct` of arrays and two functions of it, in one module:

    closest(data, ray: Ray) -> Surface      the nearest hit within the ray's reach
    blocks(data, ray: Ray) -> bool          whether anything lies within the ray's reach
"""

import warp as wp

from tarnlight.compute.intrinsics import least, most
from tarnlight.compute.kernels import record

# A ray's flags.
SEES_GLASS = 1
SEES_LIQUID = 2  # off inside glass, which displaces the liquid
TRACKED = 4  # wants `Surface.shift`
WET = 8  # set by the liquid: the ray ends in it
BLURRED = 16  # too wide to resolve fine detail, which a kind may leave out
PICKED_FOR_MESHES = 32  # set by the tracer
SCATTERED = 64  # has left a rough surface
FROM_EYE = 128  # comes from the camera, by way of nothing but glass, water and mirrors
# With that, this byte decides what is partly opaque: HALFWAY, BY_CHANCE, or else a key that its pixel keeps.
# Without, it marks a path that is ENTERING a surface, or DIVING or RISING under it.
MANNER, HALFWAY, BY_CHANCE = 255 << 8, 0, 1 << 8
ENTERING, DIVING, RISING = 3 << 8, 2 << 8, 1 << 8
SEES_ALL = SEES_GLASS | SEES_LIQUID
EXACTING = 1 << 16  # its pixel is important, so the liquid is not simplified for it
CONE = -1 << 17  # the high bits of a float: what is narrower than this angle may be taken as solid


@record
class Ray:
    origin: wp.vec3
    direction: wp.vec3  # a unit vector
    reach: float
    flags: int


@wp.struct
class Surface:
    """Normals point out of the object, whichever side the ray came from. A kind may give them any length."""

    object: int  # or -1 where nothing was hit
    part: int  # from 1 up, in an object of several materials
    mark: wp.vec3i  # by which a mesh finds this triangle again
    distance: float
    normal: wp.vec3
    shading: wp.vec3  # the interpolated or rippled normal
    curvature: float  # one over the radius; positive where convex
    error: float  # a new ray must start this far off the surface
    shift: wp.vec3  # how far this point has moved since the previous frame
    flags: int  # to add to the ray's, hit or not


@wp.func
def cone_flags(angle: float) -> int:
    return wp.cast(angle, wp.int32) & CONE


@wp.func
def cone_of(ray: Ray) -> float:
    return wp.cast(ray.flags & CONE, wp.float32)


@wp.func
def no_surface() -> Surface:
    surface = Surface()
    surface.object = -1
    return surface


@wp.func
def rounding(ray: Ray, distance: float, size: float) -> float:
    """A bound on the error in the place of a hit on something `size` across."""
    return 4.0e-6 * (wp.max(wp.abs(ray.origin)) + distance) + 1.0e-6 * size + 2.0e-7


@wp.func
def reciprocal(d: wp.vec3) -> wp.vec3:
    """Finite, so that slab tests never meet zero times infinity."""
    x = wp.copysign(most(wp.abs(d[0]), 1.0e-15), d[0])
    y = wp.copysign(most(wp.abs(d[1]), 1.0e-15), d[1])
    z = wp.copysign(most(wp.abs(d[2]), 1.0e-15), d[2])
    return wp.vec3(1.0 / x, 1.0 / y, 1.0 / z)


@wp.func
def slabs(lower: wp.vec3, upper: wp.vec3, origin: wp.vec3, inverse: wp.vec3) -> wp.vec2:
    """Where a line enters and leaves a box; it misses if the first exceeds the second."""
    a, b = wp.cw_mul(lower - origin, inverse), wp.cw_mul(upper - origin, inverse)
    near = most(most(least(a[0], b[0]), least(a[1], b[1])), least(a[2], b[2]))
    return wp.vec2(near, least(least(most(a[0], b[0]), most(a[1], b[1])), most(a[2], b[2])))


@wp.func
def box_normal(lower: wp.vec3, upper: wp.vec3, origin: wp.vec3, inverse: wp.vec3, entering: bool) -> wp.vec3:
    """The outward normal of the face where a line enters or leaves a box."""
    a, b = wp.cw_mul(lower - origin, inverse), wp.cw_mul(upper - origin, inverse)
    t = wp.where(entering, wp.min(a, b), -wp.max(a, b))
    axis = wp.where(t[0] >= t[1] and t[0] >= t[2], wp.vec3(1.0, 0.0, 0.0), wp.vec3(0.0, 1.0, 0.0))
    if t[2] > t[0] and t[2] > t[1]:
        axis = wp.vec3(0.0, 0.0, 1.0)
    return wp.where((wp.dot(axis, inverse) < 0.0) == entering, axis, -axis)
