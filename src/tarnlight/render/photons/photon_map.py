"""The converging renderer's photons: sorted into cells, each keeping its direction.

A photon's radius follows the width of a pixel where it lies, and `View.grain` shrinks it from pass to pass, so the mean
of the passes converges (Knaus and Zwicker 2011).
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import bits_of, join_bits, unpack_direction, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.random import uniform
from tarnlight.optics import opaque
from tarnlight.optics.lens import footprint
from tarnlight.optics.opaque import Scatterer
from tarnlight.render.photons.cells import cell_at, cell_key
from tarnlight.render.photons.landings import LANDING_BYTES, Landings, make_landings
from tarnlight.render.transport import Contact
from tarnlight.render.view import View

kernel_module(__name__)

MAP_BYTES = LANDING_BYTES + 16 + 32  # a landing


@wp.struct
class PhotonMap:
    sorted: Landings  # with the cell's hash in place of the width
    buckets: wp.array[wp.vec2i]  # first and end in `sorted`; a power of two of them
    keys: wp.array[int]  # twice as long as the landings, as the sort needs
    order: wp.array[int]


def make_photon_map(machine: Machine, landings: int) -> PhotonMap:
    photons = PhotonMap()
    photons.sorted = make_landings(machine, landings, directed=True)
    photons.buckets = machine.zeros(1 << landings.bit_length(), wp.vec2i)
    photons.keys, photons.order = machine.zeros(2 * landings, int), machine.zeros(2 * landings, int)
    return photons


def add_sorting(program: Program, photons: PhotonMap, landings: Landings, view: View) -> None:
    count = len(landings.places)
    program.call(photons.buckets.zero_)
    program.spread(key_landings, count, photons, landings, view)
    program.call(
        wp.utils.radix_sort_pairs, photons.keys, photons.order, count, end_bit=len(photons.buckets).bit_length()
    )
    program.spread(fill_buckets, count, photons, landings, view)


@wp.func
def _slide(view: View) -> float:
    """Radii double from level to level; the levels slide from pass to pass, so that their steps leave no trace."""
    return wp.frac(float(view.now[0].sample % 4096) * 0.618034)


@wp.func
def _level(view: View, width: float) -> int:
    return int(wp.rint(wp.log2(width * view.now[0].grain) - _slide(view)))


@wp.func
def _radius(view: View, level: int) -> float:
    return wp.pow(2.0, float(level) + _slide(view))


@wp.func
def _cell_hash(level: int, cell: wp.vec3i) -> int:
    return int(cell_key(level, cell) >> wp.uint32(1))


@wp.func
def _hash_of(view: View, point: wp.vec3) -> int:
    level = _level(view, footprint(view.now[0].lens, point))
    return _cell_hash(level, cell_at(point * (0.5 / _radius(view, level)) + wp.vec3(0.5)))


@wp.kernel
def key_landings(first: int, photons: PhotonMap, landings: Landings, view: View) -> None:
    i = first + wp.tid()
    key = photons.buckets.shape[0]
    if wp.max(wp.abs(xyz(landings.powers[i]))) > 0.0:
        key = _hash_of(view, xyz(landings.places[i])) & (photons.buckets.shape[0] - 1)
    photons.keys[i] = key
    photons.order[i] = i


@wp.kernel
def fill_buckets(first: int, photons: PhotonMap, landings: Landings, view: View) -> None:
    i = first + wp.tid()
    key = photons.keys[i]
    source = photons.order[i]
    count = landings.places.shape[0]
    if key == photons.buckets.shape[0]:
        return
    point = xyz(landings.places[source])
    photons.sorted.places[i] = join_bits(point, _hash_of(view, point))
    photons.sorted.powers[i] = landings.powers[source]
    photons.sorted.directions[i] = landings.directions[source]
    if i == 0 or photons.keys[wp.max(i - 1, 0)] != key:
        low, high = int(i), int(count)  # the bucket's end: gallop, then bisect
        step = int(1)
        while low + step < count and photons.keys[low + step] == key:
            low += step
            step *= 2
        high = wp.min(low + step, count)
        while high - low > 1:
            middle = (low + high) >> 1
            if photons.keys[middle] == key:
                low = middle
            else:
                high = middle
        photons.buckets[key] = wp.vec2i(i, high)


@wp.func
def gather(
    photons: PhotonMap,
    albedo: wp.array[wp.vec2],
    view: View,
    c: Contact,
    scatterer: Scatterer,
    most_read: int,
    key: wp.uint32,
) -> wp.vec3:
    """The radiance that the photons near a contact send back along the path.

    Where a cell holds more than `most_read`, evenly spaced ones stand for them all.
    """
    total = wp.vec3()
    width = footprint(view.now[0].lens, c.point)
    slack = (
        1.0 + 1.5 * view.now[0].grain * view.now[0].lens.pitch
    )  # a photon's own pixel may be this much wider or narrower
    for level in range(_level(view, width / slack), _level(view, width * slack) + 1):
        radius = _radius(view, level)
        corner = cell_at(c.point * (0.5 / radius))
        for neighbour in range(8):
            cell = _cell_hash(level, corner + wp.vec3i(neighbour & 1, (neighbour >> 1) & 1, neighbour >> 2))
            bucket = photons.buckets[cell & (photons.buckets.shape[0] - 1)]
            stride = (bucket[1] - bucket[0]) // most_read + 1
            skip = int(0)
            if stride > 1:
                skip = int(uniform(key, neighbour) * float(stride))
            for i in range(bucket[0] + skip, bucket[1], stride):
                place = photons.sorted.places[i]
                near = 1.0 - wp.length_sq(xyz(place) - c.point) / (radius * radius)
                if near > 0.0 and bits_of(place) == cell:
                    power = photons.sorted.powers[i]
                    normal, wi = unpack_direction(bits_of(power)), unpack_direction(photons.sorted.directions[i])
                    if wp.dot(normal, c.normal) > 0.5:
                        # Epanechnikov's kernel. The density of landings holds the cosine that `evaluate` repeats.
                        weight = (
                            2.0 * near * float(stride) / (wp.PI * radius * radius * wp.max(wp.dot(wi, normal), 0.01))
                        )
                        total += wp.cw_mul(xyz(power), xyz(opaque.evaluate(albedo, scatterer, wi))) * weight
    return total
