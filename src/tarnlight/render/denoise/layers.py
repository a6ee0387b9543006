"""What the real-time paths leave for the denoiser.

A pixel has two *layers*: the first rough surface that its path comes to, through any glass and water, and the first
that its first reflected branch comes to. Each has guides, and an illumination from which albedo, absorption and
Fresnel have been taken out. Whatever needs no filter, such as the sky, is summed in `settled`.
"""

import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import HALF_MAX, bits_of, join, xyz

LAYERS = 2
DARKEST = 0.004  # the least albedo that is divided by
PIXEL_BYTES = LAYERS * (2 * 16 + 8 + 8 + 16 + 8 + 4 + 8) + 18


@wp.struct
class Layers:
    """Layer l of pixel p is entry `l * pixels + p`. A twofold array holds this pass and the previous in turns."""

    pixels: int
    places: wp.array[wp.vec4]  # twofold: the point, with its `pack_face`; that is zero where there is no surface
    tints: wp.array[wp.vec4h]  # what the illumination is multiplied by, then the share of that for caustics
    motions: wp.array[wp.vec4h]  # in pixels; the width of a pixel there; and the shift along the normal
    settled: wp.array[wp.vec4]  # once collected, the first layer's holds the sum, and the second's the last branch
    history: wp.array[wp.vec4h]  # the mean illumination, and its number of passes
    moments: wp.array[int]  # the mean and the RMS of its luminance, as halves
    raw: wp.array[wp.vec4h]  # this pass's illumination; then the filter's passes use it
    spilled: wp.array[wp.vec4h]  # what was cut from that, for `spills`; or empty
    # For the first layer alone: how glossy it is, its alpha, its curvature, and the distance to what it reflects.
    glosses: wp.array[wp.vec4h]
    spreads: wp.array[wp.vec4h]  # and, from `image_of`, the blur that it bears and the length of its lead
    movers: wp.array[bool]  # twofold: whether the nearest surface around the pixel moves by itself


def make_layers(machine: Machine, pixels: int) -> Layers:
    layers, count = Layers(), LAYERS * pixels
    layers.pixels = pixels
    layers.places, layers.settled = machine.zeros(2 * count, wp.vec4), machine.zeros(count, wp.vec4)
    layers.tints, layers.motions, layers.raw = (machine.zeros(count, wp.vec4h) for _ in range(3))
    layers.history = machine.zeros(count, wp.vec4h)
    layers.moments, layers.spilled = machine.zeros(count, int), machine.zeros(0, wp.vec4h)
    layers.glosses, layers.spreads = machine.zeros(pixels, wp.vec4h), machine.zeros(pixels, wp.vec4h)
    layers.movers = machine.zeros(2 * pixels, bool)
    return layers


@wp.func
def turn_of(layers: Layers, number: int) -> int:
    """Where pass `number` starts in a twofold array."""
    return (number & 1) * LAYERS * layers.pixels


@wp.func
def to_halves(color: wp.vec3, w: float) -> wp.vec4h:
    return wp.vec4h(wp.min(wp.max(join(color, w), wp.vec4(-HALF_MAX)), wp.vec4(HALF_MAX)))


@wp.func
def pack_face(normal: wp.vec3, number: int, through: bool, immersed: bool) -> int:
    """A byte for each axis of the normal, and one, never zero, for the object and the way that it is seen."""
    n = normal * 127.0 + wp.vec3(128.5)
    face = int(n[0]) | (int(n[1]) << 8) | (int(n[2]) << 16) | ((number % 63 + 1) << 24)
    return face | wp.where(through, 1 << 30, 0) | (wp.where(immersed, 1, 0) << 31)


@wp.func
def is_seen_through(place: wp.vec4) -> bool:
    """Glass, water or a mirror."""
    return (bits_of(place) & (1 << 30)) != 0


@wp.func
def is_immersed(place: wp.vec4) -> bool:
    return bits_of(place) < 0


@wp.func
def normal_of(place: wp.vec4) -> wp.vec3:
    face = bits_of(place)
    return (wp.vec3(float(face & 255), float((face >> 8) & 255), float((face >> 16) & 255)) - wp.vec3(128.0)) / 127.0


@wp.func
def likeness(place: wp.vec4, normal: wp.vec3, other: wp.vec4, tolerance: float) -> float:
    """From 1 for a point of the same surface down to 0; `tolerance` is how far it may lie off the tangent plane."""
    if (bits_of(place) >> 24) != (bits_of(other) >> 24):
        return 0.0
    weight = wp.max(1.0 - wp.abs(wp.dot(xyz(other) - xyz(place), normal)) / tolerance, 0.0)
    if bits_of(place) != bits_of(other):
        weight *= wp.max(1.0 - 4.0 * wp.length_sq(normal - normal_of(other)), 0.0)
    return weight
