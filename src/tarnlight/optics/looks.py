"""How a mote looks: a clear ball, a matte one or a mixture, under the light that was measured where it is."""

from typing import Any

import warp as wp

from tarnlight.optics import dielectric
from tarnlight.optics.directions import reflect

BUBBLE, DROP = 1, 2
# Whitewater's motes each stand for a clump of finer ones within a cloud, which is what makes them white.
LOOKS = [
    ((0.0, 0.0, 0.0), 0.0, (0.0, 0.0, 0.0), 1.0, 0.0),
    ((1.0, 1.0, 1.0), 0.7, (0.0, 0.0, 0.0), 1.0, 0.75),
    ((1.0, 1.0, 1.0), 0.6, (0.0, 0.0, 0.0), 1.333, 0.5),
]
SPECK = 1.75  # pixels: the largest radius of a mote that is not seen as a ball
GLINT = 40.0  # the sharpness of a light as a clear ball shows it: a spherical Gaussian some 25 degrees across
FORWARD = 0.6  # the mean cosine of what a clear ball scatters
STRAIGHT = 0.3  # radians: what is turned by less shows the very background
UNTURNED = 0.15  # and that is about this share of the light

Faces: Any = wp.types.matrix((6, 3), float)


@wp.struct
class Look:
    color: wp.vec3
    matte: float  # the rest is clear
    emission: wp.vec3
    ior: float
    relayed: float  # the share of the strongest light that its neighbours pass on to its matte part, from all sides


@wp.struct
class Lighting:
    """The strongest light, and all else as the radiance from -x, +x, -y, +y, -z and +z."""

    direction: wp.vec3
    irradiance: wp.vec3
    faces: Faces
    identity: int  # of the mote that this was measured for


@wp.func
def _ambient(light: Lighting, d: wp.vec3) -> wp.vec3:
    total = wp.vec3()
    for axis in range(3):
        total += wp.where(d[axis] > 0.0, light.faces[2 * axis + 1], light.faces[2 * axis]) * (d[axis] * d[axis])
    return total


@wp.func
def _mirrored(light: Lighting, d: wp.vec3) -> wp.vec3:
    return _ambient(light, d) + light.irradiance * (GLINT / wp.TAU * wp.exp(GLINT * (wp.dot(d, light.direction) - 1.0)))


@wp.func
def _as_ball(look: Look, light: Lighting, eta: float, direction: wp.vec3, offset: wp.vec3, pixels: float) -> wp.vec4:
    sine = wp.min(wp.length(offset), 0.995)
    cos_in, outward = wp.sqrt(1.0 - sine * sine), wp.normalize(offset)
    normal = sine * outward - cos_in * direction
    cos_out = dielectric.refracted_cosine(cos_in, eta)
    reflected = dielectric.reflectance(cos_in, cos_out, eta)
    turn = 2.0 * (wp.acos(cos_in) - wp.acos(wp.min(cos_out, 1.0)))  # towards the centre, by both surfaces
    turned = (1.0 - reflected) * (1.0 - wp.exp(-turn * turn / (STRAIGHT * STRAIGHT)))
    clear = reflected * _mirrored(light, reflect(-direction, normal))
    clear += turned * _mirrored(light, wp.cos(turn) * direction - wp.sin(turn) * outward)
    white = _ambient(light, normal) + light.irradiance * (
        (wp.max(wp.dot(normal, light.direction), 0.0) + look.relayed) / wp.PI
    )
    # Close up, what is partly clear keeps its whiteness at the rim.
    matte = look.matte * wp.lerp(
        1.0, wp.pow(sine, 6.0), wp.smoothstep(1.5, 6.0, pixels) * wp.min(4.0 - 4.0 * look.matte, 1.0)
    )
    seen = wp.lerp(clear, white, matte)
    return wp.vec4(seen[0], seen[1], seen[2], wp.lerp(reflected + turned, 1.0, matte))


@wp.func
def _as_speck(look: Look, light: Lighting, direction: wp.vec3) -> wp.vec4:
    """The mean over the disc: Henyey and Greenstein's phase for the clear part, and Lambert's for the matte."""
    cosine = wp.clamp(wp.dot(direction, light.direction), -1.0, 1.0)
    around = (_ambient(light, wp.vec3(0.57735)) + _ambient(light, wp.vec3(-0.57735))) * 0.5
    forward = (1.0 - FORWARD * FORWARD) / (4.0 * wp.PI * wp.pow(1.0 + FORWARD * (FORWARD - 2.0 * cosine), 1.5))
    clear = (wp.lerp(around, _ambient(light, direction), FORWARD) + light.irradiance * forward) * (1.0 - UNTURNED)
    angle = wp.acos(cosine)
    phase = 2.0 * (wp.sin(angle) - angle * cosine) / (3.0 * wp.PI * wp.PI) + look.relayed / wp.PI
    seen = wp.lerp(clear, wp.lerp(around, _ambient(light, -direction), 0.5) + light.irradiance * phase, look.matte)
    return wp.vec4(seen[0], seen[1], seen[2], wp.lerp(1.0 - UNTURNED, 1.0, look.matte))


@wp.func
def appearance(look: Look, light: Lighting, ior: float, direction: wp.vec3, offset: wp.vec3, pixels: float) -> wp.vec4:
    """The radiance that a mote adds to a ray in a medium of index `ior`, then the share of the rest that it hides.

    The ray passes `offset` radii from the centre, and a radius spans `pixels`.
    """
    resolved, seen = wp.smoothstep(SPECK, 2.0 * SPECK, pixels), wp.vec4()
    if resolved > 0.0:
        seen = resolved * _as_ball(look, light, look.ior / ior, direction, offset, pixels)
    if resolved < 1.0:
        seen += (1.0 - resolved) * _as_speck(look, light, direction)
    radiance = wp.cw_mul(wp.vec3(seen[0], seen[1], seen[2]), look.color) + look.emission
    return wp.vec4(radiance[0], radiance[1], radiance[2], seen[3])
