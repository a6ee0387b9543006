"""Walls and solids mirror the water, so that a particle beside one reads the same as a particle in the open.

A particle has four *gaps*: from the nearest wall on each axis, with a sign, and from the solids. One out of reach is
zero. In a plane, the squared distance from one particle to the image of another is their own, plus four times the
product of their gaps. That is taken for curved solids too: it is the same for both of a pair, so the forces that follow
from it keep momentum and do no work. In a corner each set of mirrors makes an image.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch, fetch4, most
from tarnlight.compute.kernels import record
from tarnlight.compute.packing import join, xyz
from tarnlight.physics.liquid.smoothed.smoothing import steepness_at, weight_at
from tarnlight.physics.liquid.smoothed.swarm import Swarm, neighbour_of


@record
class Images:
    """Sums over the images of one neighbour, times its volume."""

    weight: float
    steepness: float
    squares: float  # of their gradients
    leanings: wp.vec4  # by gap: twice the steepness of those that it makes


@wp.func
def is_mirrored(gaps: wp.vec4) -> bool:
    return wp.length_sq(gaps) > 0.0


@wp.func
def _images(way: wp.vec3, volume: float, own: wp.vec4, other: wp.vec4) -> Images:
    products, images = wp.cw_mul(own, other), Images(0.0, 0.0, 0.0, wp.vec4())
    mirrors = int(products[0] > 0.0) | int(products[1] > 0.0) << 1 | int(products[2] > 0.0) << 2
    mirrors |= int(products[3] > 0.0) << 3
    some = int(mirrors)
    while some != 0:
        chosen = wp.vec4(float(some & 1), float((some >> 1) & 1), float((some >> 2) & 1), float(some >> 3))
        squared = wp.length_sq(way) + 4.0 * wp.dot(chosen, products)
        steepness = volume * steepness_at(squared)
        images.weight += volume * weight_at(squared)
        images.steepness += steepness
        images.squares += steepness * steepness_at(squared) * squared
        images.leanings += 2.0 * steepness * chosen
        some = (some - 1) & mirrors
    return images


@wp.func
def _with_self(swarm: Swarm, i: int, n: int) -> int:
    """A particle's neighbours, for `n` from zero; and before them itself."""
    return wp.where(n < 0, i, neighbour_of(swarm, i, wp.max(n, 0)))


@wp.func
def mirrored_density(swarm: Swarm, places: wp.array[wp.vec4], gaps: wp.array[wp.vec4], i: int) -> float:
    own, place, density = gaps[i], places[i], float(0.0)
    for n in range(-1, wp.where(is_mirrored(own), swarm.counts[i][0], -1)):
        j = _with_self(swarm, i, n)
        other = fetch4(places, j)
        density += _images(xyz(other - place), other[3], own, fetch4(gaps, j)).weight
    return density


@wp.func
def mirrored_fabric(swarm: Swarm, i: int) -> wp.mat33:
    """See `thawing`. It takes a neighbour's images as one, which they are but in corners."""
    own, place, fabric = swarm.gaps[i], swarm.places[i], wp.mat33()
    for n in range(-1, wp.where(is_mirrored(own), swarm.counts[i][0], -1)):
        j = _with_self(swarm, i, n)
        other, theirs = fetch4(swarm.places, j), fetch4(swarm.gaps, j)
        way = xyz(other - place)
        images = _images(way, other[3], own, theirs)
        leaning = wp.cw_mul(images.leanings, theirs)
        uphill = images.steepness * way - xyz(leaning) - leaning[3] * xyz(swarm.sides[i])
        fabric += wp.outer(uphill / most(images.steepness, 1.0e-9), uphill)
    return fabric


@wp.func
def mirrored_stiffness(swarm: Swarm, i: int) -> tuple[float, wp.vec4, float]:
    """That density; its gradient, whose last part is out of the solids; and the sum of the squares of its terms."""
    own, place, density, uphill, squares = swarm.gaps[i], swarm.places[i], float(0.0), wp.vec4(), float(0.0)
    for n in range(-1, wp.where(is_mirrored(own), swarm.counts[i][0], -1)):
        j = _with_self(swarm, i, n)
        other, theirs = fetch4(swarm.places, j), fetch4(swarm.gaps, j)
        way = xyz(other - place)
        images = _images(way, other[3], own, theirs)
        uphill += join(images.steepness * way, 0.0) - wp.cw_mul(images.leanings, theirs)
        density += images.weight
        squares += images.squares
    return density, uphill, squares


@wp.func
def mirrored_rate(swarm: Swarm, velocities: wp.array[wp.vec4], i: int) -> float:
    """Of that density, where the gaps widen at their `Swarm.rates`."""
    own, place, rate = swarm.gaps[i], swarm.places[i], float(0.0)
    for n in range(-1, wp.where(is_mirrored(own), swarm.counts[i][0], -1)):
        j = _with_self(swarm, i, n)
        other, gaps = fetch4(swarm.places, j), fetch4(swarm.gaps, j)
        way = xyz(other - place)
        images = _images(way, other[3], own, gaps)
        rate += images.steepness * wp.dot(xyz(velocities[i] - fetch4(velocities, j)), way)
        rate -= wp.dot(images.leanings, wp.cw_mul(swarm.rates[i], gaps) + wp.cw_mul(own, fetch4(swarm.rates, j)))
    return rate


@wp.func
def mirrored_push(
    swarm: Swarm, places: wp.array[wp.vec4], gaps: wp.array[wp.vec4], impulses: wp.array[float], i: int
) -> wp.vec4:
    """The velocity that the images' `impulses` of pressure give a particle; the last part is out of the solids."""
    own, place, push = gaps[i], places[i], wp.vec4()
    for n in range(-1, wp.where(is_mirrored(own), swarm.counts[i][0], -1)):
        j = _with_self(swarm, i, n)
        other, theirs = fetch4(places, j), fetch4(gaps, j)
        way = other - place
        way[3] = 0.0
        images = _images(xyz(way), other[3], own, theirs)
        push += (impulses[i] + fetch(impulses, j)) * (wp.cw_mul(images.leanings, theirs) - images.steepness * way)
    return push
